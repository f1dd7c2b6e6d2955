// Opens Dawn devices, and turns WebGPU's asynchronous errors into exceptions.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

/** An error that vkarms knows how to word. */
export class Failure extends Error {
  /**
   * @param {'toggle' | 'adapter' | 'feature' | 'shader' | 'validation' | 'memory' | 'lost' | 'runner'} kind
   * @param {string} message
   * @param {number} [line] The line of a WGSL error, from 1.
   */
  constructor(kind, message, line) {
    super(message);
    this.kind = kind;
    this.line = line;
  }
}

/** Dawn frees a device when the `GPU` that made it is collected. @type {GPU[]} */
const instances = [];
/** Why a device was lost. @type {WeakMap<GPUDevice, string>} */
const losses = new WeakMap();

/**
 * Dawn ignores a toggle that it does not know and cannot list its toggles, so each name is looked
 * up among the strings of its library.
 * @param {string} packageFolder
 * @param {string[]} toggles
 */
function checkToggles(packageFolder, toggles) {
  const build = `${process.platform}-${process.platform === 'darwin' ? 'universal' : process.arch}`;
  const library = readFileSync(join(packageFolder, 'dist', build, 'dawn.node'));
  const unknown = toggles.find((name) => !/^[a-z0-9]+(_[a-z0-9]+)+$/.test(name) || !library.includes(`\0${name}\0`));
  if (unknown !== undefined) throw new Failure('toggle', unknown);
}

/**
 * Opens a device with every feature and limit of its adapter.
 * @param {string} packageFolder
 * @param {{ adapter: string | null, enable: string[], disable: string[] }} request
 *   `adapter` is a Vulkan device's name. If Dawn has no such adapter, it picks its own.
 */
export async function open(packageFolder, { adapter: name, enable, disable }) {
  /** @type {typeof import('webgpu')} */
  const dawn = await import(pathToFileURL(join(packageFolder, 'index.js')).href);
  Object.assign(globalThis, dawn.globals);
  checkToggles(packageFolder, [...enable, ...disable]);

  const flags = ['backend=vulkan', `enable-dawn-features=${enable}`, `disable-dawn-features=${disable}`];
  /** @param {string[]} choice */
  const request = (choice) => {
    const gpu = dawn.create([...flags, ...choice]);
    instances.push(gpu);
    return gpu.requestAdapter({ powerPreference: 'high-performance' }).catch(() => null);
  };
  const adapter = (name && (await request([`adapter=${name}`]))) || (await request([]));
  if (!adapter) throw new Failure('adapter', 'none');

  // The defaults are far below what devices offer. Limits are getters on the prototype.
  /** @type {Record<string, number>} */
  const limits = {};
  for (const limit in adapter.limits) limits[limit] = Reflect.get(adapter.limits, limit);
  const features = /** @type {GPUFeatureName[]} */ ([...adapter.features]);
  const { device: id, description } = adapter.info;
  const device = await adapter.requestDevice({ requiredFeatures: features, requiredLimits: limits });
  device.lost.then(({ message }) => losses.set(device, message));
  return { device, adapter: { id, description, features, limits } };
}

/**
 * Runs `work`, and throws what the device reported meanwhile.
 * @template T
 * @param {GPUDevice} device
 * @param {() => Promise<T>} work
 */
export async function guarded(device, work) {
  /** @type {[GPUErrorFilter, Failure['kind']][]} */
  const scopes = [['out-of-memory', 'memory'], ['internal', 'validation'], ['validation', 'validation']];
  for (const [filter] of scopes.toReversed()) device.pushErrorScope(filter);
  const [outcome] = await Promise.allSettled([work()]);
  const errors = await Promise.all(scopes.map(() => device.popErrorScope().catch(() => null)));

  const loss = losses.get(device);
  if (loss !== undefined) throw new Failure('lost', loss);
  if (outcome.status === 'rejected' && outcome.reason instanceof Failure) throw outcome.reason;
  for (const [index, error] of errors.entries()) {
    if (error) throw new Failure(scopes[index][1], error.message);
  }
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}
