// Lists the figures in a folder of results whose modules have changed since they were measured, and exits 1 if any has.
// Usage, from the root of the checkout: node tools/stale-reports.mjs FOLDER. VKARMS names the program (default: tools/run).
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/**
 * @typedef {{name: string, compiler: string, module_hash: string | null}} Pipeline
 * @typedef {{remedy: object | null, pipelines: Pipeline[]}} Build
 * @typedef {object} Saved
 * @property {Pipeline[]} [pipelines]
 * @property {{arm?: string, pipelines?: number[]}[]} [results]
 * @property {{builds: Build[]}[]} [kernels]
 * @property {{pipeline: Pipeline}[]} [residency]
 */

/** Their modules are in spirv/. Any other build of a built-in kernel comes from the same WGSL as Tint's. */
const COMMITTED = ['shaderc', 'tint'];

/** @type {Map<string, (string | null)[]>} */
const compiled = new Map();

/**
 * What the bench files in a folder compile to today.
 * @param {string} folder
 * @param {string} shader one of their shaders
 * @returns {(string | null)[]}
 */
function hashesFrom(folder, shader) {
  const files = readdirSync(folder).filter((name) => name.endsWith('.toml')).map((name) => join(folder, name));
  return files.filter((file) => readFileSync(file, 'utf8').includes(`"${shader}"`)).flatMap((file) => {
    if (!compiled.has(file)) {
      const json = execFileSync(process.env.VKARMS ?? 'tools/run', ['stats', file, '--json'], { encoding: 'utf8' });
      compiled.set(file, /** @type {Pipeline[]} */ (JSON.parse(json).pipelines).map((row) => row.module_hash));
    }
    return compiled.get(file) ?? [];
  });
}

/**
 * @param {Pipeline} pipeline
 * @returns {boolean}
 */
function hasChanged({ name, compiler, module_hash: hash }) {
  if (existsSync(name)) return !hashesFrom(dirname(name), basename(name)).includes(hash);
  if (!COMMITTED.includes(compiler)) return false;
  const file = join('spirv', compiler, `${name}.spv`);
  return !existsSync(file) || createHash('sha256').update(readFileSync(file)).digest('hex') !== hash;
}

/**
 * A line for each changed module, with the arms whose times rest on it.
 * @param {Saved} saved
 * @returns {Set<string>}
 */
function changes({ pipelines = [], results = [], kernels = [], residency = [] }) {
  const builds = kernels.flatMap((kernel) => kernel.builds).filter((build) => !build.remedy);
  const all = [...pipelines, ...builds.flatMap((build) => build.pipelines), ...residency.map((row) => row.pipeline)];
  return new Set(all.filter(hasChanged).map((pipeline) => {
    const users = results.filter((result) => result.pipelines?.includes(all.indexOf(pipeline)));
    const arms = [...new Set(users.map((result) => result.arm))].join(', ');
    return `  ${pipeline.name} (${pipeline.compiler})${arms && `, in the times of ${arms}`}`;
  }));
}

const folder = process.argv[2];
const stale = [];
for (const file of readdirSync(folder).filter((name) => name.endsWith('.json')).sort()) {
  const lines = changes(JSON.parse(readFileSync(join(folder, file), 'utf8')));
  if (lines.size === 0) continue;
  console.log([`${join(folder, file)} was measured with other modules:`, ...lines].join('\n'));
  stale.push(basename(file, '.json'));
}
console.log(stale.length > 0 ? `Measure them again: tools/reports ${stale.join(' ')}` : 'Every figure is of the present modules.');
process.exitCode = Number(stale.length > 0);
