// A plan on a device. Plans arrive as src/plan serialises them; nothing here knows any suite.

import { dispatcher, drawer } from './passes.js';
import { copy, create, fill, read } from './resources.js';

/**
 * @typedef {import('./passes.js').Pass} Pass
 * @typedef {{ step: 'fill', target: number, word: number }
 *   | { step: 'copy', from: number, to: number }
 *   | ({ step: 'pass' } & Pass)} Step
 * @typedef {object} Plan
 * @property {import('./resources.js').Declared[]} resources
 * @property {Step[]} setup
 * @property {Step[]} reset
 * @property {Pass[]} timed
 * @property {Step[]} inspect
 */

export class LoadedPlan {
  /** @type {Map<Pass, ReturnType<typeof dispatcher>>} */
  #dispatches = new Map();
  /** @type {Map<Pass, ReturnType<typeof drawer>>} */
  #draws = new Map();

  /**
   * @param {GPUDevice} device
   * @param {Plan} plan
   * @param {import('./passes.js').Launch[]} launches One for each pass: timed, then set-up, reset and inspection.
   * @param {{ kernels: import('./compile.js').Kept[], plans: LoadedPlan[] }} known What launches and borrowers refer to.
   * @param {Uint8Array} data Each resource's first contents, one after another.
   */
  constructor(device, plan, launches, known, data) {
    this.device = device;
    this.plan = plan;
    this.launches = launches;
    this.known = known;
    let end = 0;
    /** @type {import('./resources.js').Resource[]} */
    this.resources = plan.resources.map((declared) =>
      declared.borrowed === null
        ? create(device, declared, data.subarray(end, (end += declared.data_bytes)))
        : known.plans[declared.borrowed].resources[0],
    );
    this.#bind();
  }

  #bind() {
    const { device, resources, known: { kernels } } = this;
    const { timed, setup, reset, inspect } = this.plan;
    const untimed = [...setup, ...reset, ...inspect].filter((step) => step.step === 'pass');
    for (const [index, pass] of [...timed, ...untimed].entries()) {
      const setting = { device, resources, kernels, pass, launch: this.launches[index] };
      if (pass.kind.draw) this.#draws.set(pass, drawer(setting, pass.kind.draw));
      else this.#dispatches.set(pass, dispatcher(setting));
    }
  }

  /**
   * Records each draw as a render pass, and the dispatches between them as one compute pass.
   * @param {GPUCommandEncoder} encoder
   * @param {Pass[]} passes
   * @param {GPUComputePassTimestampWrites} [ends] The timestamps before the first and after the last.
   */
  recordPasses(encoder, passes, ends) {
    for (let start = 0, end = 1; start < passes.length; start = end++) {
      const draw = this.#draws.get(passes[start]);
      while (!draw && this.#dispatches.has(passes[end])) end++;
      const [isFirst, isLast] = [start === 0, end === passes.length];
      const timestampWrites = ends && (isFirst || isLast) ? {
        querySet: ends.querySet,
        beginningOfPassWriteIndex: isFirst ? ends.beginningOfPassWriteIndex : undefined,
        endOfPassWriteIndex: isLast ? ends.endOfPassWriteIndex : undefined,
      } : undefined;
      if (draw) {
        draw(encoder, timestampWrites);
        continue;
      }
      const compute = encoder.beginComputePass({ timestampWrites });
      for (const pass of passes.slice(start, end)) this.#dispatches.get(pass)?.(compute);
      compute.end();
    }
  }

  /**
   * @param {GPUCommandEncoder} encoder
   * @param {Step[]} steps
   */
  recordSteps(encoder, steps) {
    for (const step of steps) {
      if (step.step === 'fill') fill(this.device, encoder, this.resources[step.target], step.word);
      else if (step.step === 'copy') copy(encoder, this.resources[step.from], this.resources[step.to]);
      else this.recordPasses(encoder, [step]);
    }
  }

  /** The same plan with its own resources copied to new ones, and the rest borrowed anew. This one is destroyed. */
  async relocated() {
    const moved = new LoadedPlan(this.device, this.plan, this.launches, this.known, new Uint8Array());
    const encoder = this.device.createCommandEncoder();
    for (const [index, from] of this.resources.entries()) {
      if (this.plan.resources[index].borrowed === null && from.bytes > 0) copy(encoder, from, moved.resources[index]);
    }
    this.device.queue.submit([encoder.finish()]);
    await this.device.queue.onSubmittedWorkDone();
    this.destroy();
    return moved;
  }

  /**
   * Poisons, runs every step once, and waits.
   * @param {number} poison
   * @param {boolean} carried Whether all but the outputs stay as the last run left them.
   */
  async execute(poison, carried) {
    const { resources, setup, reset, timed, inspect } = this.plan;
    const encoder = this.device.createCommandEncoder();
    for (const [index, { init, output }] of resources.entries()) {
      if (init === 'poison' && (output || !carried)) fill(this.device, encoder, this.resources[index], poison);
    }
    this.recordSteps(encoder, carried ? reset : [...setup, ...reset]);
    this.recordPasses(encoder, timed);
    this.recordSteps(encoder, inspect);
    this.device.queue.submit([encoder.finish()]);
    await this.device.queue.onSubmittedWorkDone();
  }

  /**
   * Reads a range of bytes from a buffer, or a whole image.
   * @param {number} index
   * @param {number} start
   * @param {number} end
   */
  read(index, start, end) {
    return read(this.device, this.resources[index], start, end);
  }

  destroy() {
    for (const [index, { buffer, image, multisampled }] of this.resources.entries()) {
      if (this.plan.resources[index].borrowed !== null) continue;
      for (const owned of [buffer, image, multisampled?.image]) owned?.destroy();
    }
  }
}
