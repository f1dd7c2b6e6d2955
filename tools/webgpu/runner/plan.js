// A plan on a device. Plans arrive as src/plan serialises them; nothing here knows any suite.

import { copy, create, fill, readBack } from './resources.js';

/**
 * @typedef {{ push_constants: number[], kind: { indirect_dispatch?: { buffer: number, offset: number } } }} Dispatch
 * @typedef {{ step: 'fill', target: number, word: number }
 *   | { step: 'copy', from: number, to: number }
 *   | ({ step: 'pass' } & Dispatch)} Step
 * @typedef {object} Plan
 * @property {import('./resources.js').Declared[]} resources
 * @property {Step[]} setup
 * @property {Step[]} reset
 * @property {Dispatch[]} timed
 * @property {Step[]} inspect
 */

/**
 * What a dispatch's kernel makes of its names and its size.
 * @typedef {object} Launch
 * @property {number} pipeline
 * @property {[number, number, number] | null} groups Null for an indirect dispatch.
 * @property {{ group: number, binding: number, resource: number }[]} entries
 * @property {number} immediate_bytes
 */

export class LoadedPlan {
  /** @type {Map<Dispatch, (pass: GPUComputePassEncoder) => void>} */
  #recorders = new Map();

  /**
   * @param {GPUDevice} device
   * @param {Plan} plan
   * @param {Launch[]} launches One for each dispatch: timed, then set-up, reset and inspection.
   * @param {{ pipelines: GPUComputePipeline[], plans: LoadedPlan[] }} known What launches and borrowers refer to.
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
    const { launches, known: { pipelines } } = this;
    const { timed, setup, reset, inspect } = this.plan;
    const untimed = [...setup, ...reset, ...inspect].filter((step) => step.step === 'pass');
    for (const [index, dispatch] of [...timed, ...untimed].entries()) {
      const launch = launches[index];
      const pipeline = pipelines[launch.pipeline];
      const bindGroups = [...new Set(launch.entries.map(({ group }) => group))].map((group) => {
        const entries = launch.entries
          .filter((entry) => entry.group === group)
          .map(({ binding, resource }) => ({ binding, resource: this.resources[resource].binding }));
        return { group, bound: this.device.createBindGroup({ layout: pipeline.getBindGroupLayout(group), entries }) };
      });
      const immediates = Uint8Array.from({ length: launch.immediate_bytes }, (_, at) => dispatch.push_constants[at] ?? 0);
      const indirect = dispatch.kind.indirect_dispatch;
      const counts = indirect && this.resources[indirect.buffer].buffer;
      this.#recorders.set(dispatch, (pass) => {
        pass.setPipeline(pipeline);
        for (const { group, bound } of bindGroups) pass.setBindGroup(group, bound);
        if (immediates.length) pass.setImmediates(0, immediates);
        if (launch.groups) pass.dispatchWorkgroups(...launch.groups);
        else if (counts) pass.dispatchWorkgroupsIndirect(counts, indirect.offset);
      });
    }
  }

  /**
   * Records dispatches as one compute pass.
   * @param {GPUCommandEncoder} encoder
   * @param {Dispatch[]} dispatches
   * @param {GPUComputePassDescriptor} [descriptor]
   */
  recordPass(encoder, dispatches, descriptor = {}) {
    const pass = encoder.beginComputePass(descriptor);
    for (const dispatch of dispatches) this.#recorders.get(dispatch)?.(pass);
    pass.end();
  }

  /**
   * @param {GPUCommandEncoder} encoder
   * @param {Step[]} steps
   */
  recordSteps(encoder, steps) {
    for (const step of steps) {
      if (step.step === 'fill') fill(this.device, encoder, this.resources[step.target], step.word);
      else if (step.step === 'copy') copy(encoder, this.resources[step.from], this.resources[step.to]);
      else this.recordPass(encoder, [step]);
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
    this.recordPass(encoder, timed);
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
    const source = this.resources[index];
    const bytes = source.buffer ? Math.min(end, source.bytes) - start : source.bytes;
    const encoder = this.device.createCommandEncoder();
    return readBack(this.device, encoder, bytes, (buffer) => {
      if (source.buffer) encoder.copyBufferToBuffer(source.buffer, start, buffer, 0, bytes);
      else copy(encoder, source, { buffer, bytes });
    });
  }

  destroy() {
    for (const [index, { buffer, image }] of this.resources.entries()) {
      if (this.plan.resources[index].borrowed === null) (buffer ?? image)?.destroy();
    }
  }
}
