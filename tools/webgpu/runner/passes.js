// Binds a plan's dispatches and draws, and gives the functions that record them.

import { readAspect, stencilOperations } from './samples.js';

/**
 * @typedef {{ start: number, end: number }} Range
 * @typedef {{ resource: number, span: Range, layers: Range }} View `span` is a buffer's bytes or an image's levels.
 * @typedef {{ view: View, clear: number[] | null, clears_stencil: boolean, access: 'read' | 'write', resolve: View | null }} Attachment
 * @typedef {object} Draw
 * @property {(Attachment | null)[]} targets
 * @property {Attachment | null} depth
 * @property {View[]} vertex_buffers
 * @property {[View, number] | null} indices With the bytes in one index.
 * @property {{ direct?: { vertices: number, instances: number, vertex_offset: number, first_instance: number }, indirect?: View }} count
 * @property {{ area: [number, number, number, number], depths: [number, number] }} viewport
 * @property {[number, number, number, number]} scissor
 * @property {number[]} blend_constant
 * @typedef {{ push_constants: number[], kind: { draw?: Draw, indirect_dispatch?: { buffer: number, offset: number } } }} Pass
 */

/**
 * @typedef {[GPUBlendFactor, GPUBlendFactor, GPUBlendOperation]} Equation
 * @typedef {{ compare: GPUCompareFunction, pass: GPUStencilOperation, fail: GPUStencilOperation,
 *   depth_fail: GPUStencilOperation, reference: number, read_mask: number, write_mask: number }} StencilTest
 * @typedef {object} Raster
 * @property {{ stride: number, per_instance: boolean, attributes: { location: number, format: string, offset: number }[] }[]} streams
 * @property {GPUPrimitiveTopology} topology
 * @property {GPUCullMode} cull
 * @property {GPUFrontFace} front_face
 * @property {{ constant: number, slope: number, clamp: number } | null} depth_bias
 * @property {boolean} depth_clamp
 * @property {{ samples: number, mask: number, alpha_to_coverage: boolean }} multisampling
 * @property {({ format: GPUTextureFormat, written: number, blend: [Equation, Equation] | null } | null)[]} targets
 * @property {{ format: GPUTextureFormat, compare: GPUCompareFunction, write: boolean, stencil: StencilTest[] | null } | null} depth
 */

/**
 * What a pass's shaders make of its names and its size.
 * @typedef {object} Launch
 * @property {Record<string, number>} stages Each stage's place among the kernels.
 * @property {Raster} raster Null for a dispatch.
 * @property {[number, number, number] | null} groups Null unless it is a direct dispatch.
 * @property {{ group: number, binding: number, view: View, dimension: GPUTextureViewDimension, swizzle: string | null }[]} entries
 */

/**
 * @typedef {object} Setting
 * @property {GPUDevice} device
 * @property {import('./resources.js').Resource[]} resources
 * @property {import('./compile.js').Kept[]} kernels
 * @property {Pass} pass
 * @property {Launch} launch
 */

/**
 * @param {Setting} setting
 * @param {View} view
 * @returns {[GPUBuffer, number, number]} With the offset and size.
 */
function range({ resources }, { resource, span: { start, end } }) {
  return [/** @type {GPUBuffer} */ (resources[resource].buffer), start, end - start];
}

/**
 * @param {Setting} setting
 * @param {View} view
 * @param {GPUTextureViewDescriptor} shown
 */
function imageView({ resources }, { resource, span, layers }, shown) {
  const mips = { baseMipLevel: span.start, mipLevelCount: span.end - span.start };
  const image = /** @type {GPUTexture} */ (resources[resource].multisampled?.image ?? resources[resource].image);
  const slices = { baseArrayLayer: layers.start, arrayLayerCount: layers.end - layers.start };
  return image.createView({ ...shown, ...mips, ...slices });
}

/**
 * Makes a pass's bind groups, and returns what sets them and its immediates.
 * @param {Setting} setting
 * @param {GPUPipelineBase} pipeline
 * @returns {(encoder: GPUBindingCommandsMixin) => void}
 */
function binder(setting, pipeline) {
  const { device, resources, launch, pass } = setting;
  /** @param {Launch['entries'][number]} entry */
  const resolve = ({ binding, view, dimension, swizzle }) => {
    const { image, sampler } = resources[view.resource];
    const [buffer, offset, bytes] = range(setting, view);
    // WebGPU binds only whole words, and every buffer is padded to one.
    const size = Math.ceil(bytes / 4) * 4;
    if (image) return { binding, resource: imageView(setting, view, { dimension, swizzle: swizzle ?? undefined, aspect: readAspect(image) }) };
    return { binding, resource: sampler ?? { buffer, offset, size } };
  };
  const bindGroups = [...new Set(launch.entries.map(({ group }) => group))].map((group) => {
    const entries = launch.entries.filter((entry) => entry.group === group).map(resolve);
    return { group, bound: device.createBindGroup({ layout: pipeline.getBindGroupLayout(group), entries }) };
  });
  const immediates = Uint8Array.from(pass.push_constants);
  return (encoder) => {
    for (const { group, bound } of bindGroups) encoder.setBindGroup(group, bound);
    if (immediates.length) encoder.setImmediates(0, immediates);
  };
}

/**
 * @param {Setting} setting
 * @returns {(encoder: GPUComputePassEncoder) => void}
 */
export function dispatcher(setting) {
  const { kernels, resources, launch, pass } = setting;
  const pipeline = /** @type {GPUComputePipeline} */ (kernels[launch.stages.compute].pipeline);
  const [bind, indirect] = [binder(setting, pipeline), pass.kind.indirect_dispatch];
  const counts = indirect && resources[indirect.buffer].buffer;
  return (encoder) => {
    encoder.setPipeline(pipeline);
    bind(encoder);
    if (launch.groups) encoder.dispatchWorkgroups(...launch.groups);
    else if (indirect && counts) encoder.dispatchWorkgroupsIndirect(counts, indirect.offset);
  };
}

/**
 * WebGPU calls a vertex of `rg32float` a `float32x2`.
 * @param {string} format
 */
function vertexFormat(format) {
  const packed = { rgb10a2unorm: 'unorm10-10-10-2', bgra8unorm: 'unorm8x4-bgra' }[format];
  const [, channels, bits, kind] = format.match(/^(\D+)(\d+)(.*)$/) ?? [];
  return /** @type {GPUVertexFormat} */ (packed ?? `${kind}${bits}${channels.length > 1 ? `x${channels.length}` : ''}`);
}

/** @param {Equation} equation */
function blendComponent([srcFactor, dstFactor, operation]) {
  // These ignore their factors, and WebGPU wants that spelt out.
  return operation === 'min' || operation === 'max' ? { operation, dstFactor: /** @type {const} */ ('one') } : { operation, srcFactor, dstFactor };
}

/**
 * @param {Raster} raster
 * @returns {GPUDepthStencilState | undefined}
 */
function depthState({ depth, depth_bias: bias }) {
  if (!depth) return undefined;
  const [stencilFront, stencilBack] = (depth.stencil ?? []).map(({ compare, pass, fail, depth_fail: depthFailOp }) => (
    { compare, passOp: pass, failOp: fail, depthFailOp }
  ));
  return {
    stencilFront,
    stencilBack,
    stencilReadMask: depth.stencil?.[0].read_mask,
    stencilWriteMask: depth.stencil?.[0].write_mask,
    format: depth.format,
    depthCompare: depth.compare,
    depthWriteEnabled: depth.write,
    depthBias: bias?.constant,
    depthBiasSlopeScale: bias?.slope,
    depthBiasClamp: bias?.clamp,
  };
}

/**
 * @param {Setting} setting
 * @param {GPUIndexFormat | undefined} indexFormat
 */
function renderPipeline({ device, kernels, launch: { stages, raster } }, indexFormat) {
  const { streams, topology, cull: cullMode, front_face: frontFace, depth_clamp: unclippedDepth } = raster;
  const [vertex, fragment] = [kernels[stages.vertex], kernels[stages.fragment]];
  const buffers = streams.map(({ stride, per_instance: perInstance, attributes }) => ({
    arrayStride: stride,
    stepMode: /** @type {GPUVertexStepMode} */ (perInstance ? 'instance' : 'vertex'),
    attributes: attributes.map(({ location, format, offset }) => ({ shaderLocation: location, format: vertexFormat(format), offset })),
  }));
  const targets = raster.targets.map((target) => target && {
    format: target.format,
    writeMask: target.written,
    blend: target.blend ? { color: blendComponent(target.blend[0]), alpha: blendComponent(target.blend[1]) } : undefined,
  });
  const { samples: count, mask, alpha_to_coverage: alphaToCoverageEnabled } = raster.multisampling;
  return device.createRenderPipeline({
    layout: 'auto',
    vertex: { ...(vertex?.stage ?? fragment.cover), buffers },
    fragment: fragment && { ...fragment.stage, targets },
    primitive: { topology, cullMode, frontFace, unclippedDepth, stripIndexFormat: topology.endsWith('strip') ? indexFormat : undefined },
    depthStencil: depthState(raster),
    multisample: { count, mask, alphaToCoverageEnabled },
  });
}

/**
 * @param {Setting} setting
 * @param {Attachment} depth
 * @returns {GPURenderPassDepthStencilAttachment}
 */
function depthAttachment(setting, depth) {
  const view = imageView(setting, depth.view, { dimension: '2d' });
  if (depth.access === 'read') return { view, depthReadOnly: true, stencilReadOnly: true };
  const { format } = /** @type {GPUTexture} */ (setting.resources[depth.view.resource].image);
  return {
    view,
    depthClearValue: depth.clear?.[0],
    depthLoadOp: depth.clear ? 'clear' : 'load',
    depthStoreOp: 'store',
    ...stencilOperations(format, depth.clears_stencil),
  };
}

/**
 * @param {Setting} setting
 * @param {Draw} draw
 * @returns {(commands: GPUCommandEncoder, timestampWrites?: GPURenderPassTimestampWrites) => void}
 */
export function drawer(setting, draw) {
  const { targets, depth, vertex_buffers: vertexBuffers, indices, count, viewport, scissor, blend_constant: constant } = draw;
  const indexFormat = indices?.[1] === 2 ? 'uint16' : 'uint32';
  const pipeline = renderPipeline(setting, indices ? indexFormat : undefined);
  const bind = binder(setting, pipeline);
  /** @type {GPURenderPassDescriptor} */
  const attachments = {
    colorAttachments: targets.map((target) => target && {
      view: imageView(setting, target.view, { dimension: '2d' }),
      resolveTarget: target.resolve ? imageView(setting, target.resolve, { dimension: '2d' }) : undefined,
      clearValue: target.clear ?? undefined,
      loadOp: target.clear ? 'clear' : 'load',
      storeOp: 'store',
    }),
    depthStencilAttachment: depth ? depthAttachment(setting, depth) : undefined,
  };
  return (commands, timestampWrites) => {
    const encoder = commands.beginRenderPass({ ...attachments, timestampWrites });
    encoder.setPipeline(pipeline);
    bind(encoder);
    encoder.setBlendConstant(constant);
    encoder.setStencilReference(setting.launch.raster.depth?.stencil?.[0].reference ?? 0);
    encoder.setViewport(...viewport.area, ...viewport.depths);
    encoder.setScissorRect(...scissor);
    for (const [slot, view] of vertexBuffers.entries()) encoder.setVertexBuffer(slot, ...range(setting, view));
    if (indices) {
      const [buffer, offset, size] = range(setting, indices[0]);
      encoder.setIndexBuffer(buffer, indexFormat, offset, size);
    }
    if (count.direct) {
      const { vertices, instances, vertex_offset: vertexOffset, first_instance: firstInstance } = count.direct;
      if (indices) encoder.drawIndexed(vertices, instances, 0, vertexOffset, firstInstance);
      else encoder.draw(vertices, instances, vertexOffset, firstInstance);
    } else if (count.indirect) {
      const [buffer, offset] = range(setting, count.indirect);
      encoder[indices ? 'drawIndexedIndirect' : 'drawIndirect'](buffer, offset);
    }
    encoder.end();
  };
}
