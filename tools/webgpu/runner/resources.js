// A plan's buffers, images and samplers, and the fills and copies between them.

import { Failure } from './device.js';
import { readAspect, sampleCopier, stencilOperations } from './samples.js';

/**
 * @typedef {{ kind: 'image', format: GPUTextureFormat, dimensions: number, size: number[], mips: number, layers: number,
 *   samples: number, usage: { sampled: boolean, storage: boolean, attachment: boolean } }} ImageShape
 * @typedef {'clamp' | 'repeat' | 'mirror'} Wrap
 * @typedef {{ kind: 'sampler', filter: GPUFilterMode, min_filter: GPUFilterMode | null, mip_filter: GPUMipmapFilterMode,
 *   address: Wrap | Wrap[], min_lod?: number, max_lod: number | null, compare: GPUCompareFunction | null,
 *   anisotropy: number }} SamplerShape
 * @typedef {{ name: string, shape: { kind: 'buffer' } | ImageShape | SamplerShape, init: string, output: boolean,
 *   borrowed: number | null, bytes: number, data_bytes: number, block: Block,
 *   sample_copies?: { spread: string, gather: string } }} Declared
 * @typedef {{ width: number, height: number, bytes: number }} Block One texel of an image, or one compressed block.
 * @typedef {import('./samples.js').Recorder} Recorder
 * @typedef {{ image: GPUTexture, spread: Recorder, gather: Recorder }} Multisampled
 * @typedef {object} Resource
 * @property {GPUBuffer} [buffer]
 * @property {GPUTexture} [image] The texels that fills and copies reach. Each sample of a multisampled image is a layer.
 * @property {Multisampled} [multisampled] What passes use in place of `image`, and the copies from and to that.
 * @property {GPUSampler} [sampler]
 * @property {number} bytes
 * @property {Block} block
 */

/** A fill copies from a buffer of this size, which holds the longest row of an image. */
const PATTERN_BYTES = 1 << 22;
/** WebGPU copies several rows of an image at once only if they are this far apart. */
const ROW_ALIGNMENT = 256;
/** WebGPU's default bound on the mip level that a sampler reads. */
const LAST_LEVEL = 32;
const ADDRESS_MODES = /** @type {const} */ ({ clamp: 'clamp-to-edge', repeat: 'repeat', mirror: 'mirror-repeat' });
const DIMENSIONS = /** @type {const} */ (['1d', '2d', '3d']);

/**
 * @param {GPUDevice} device
 * @param {Declared} declared
 * @param {Uint8Array} data The first contents; what follows them is zero.
 * @returns {Resource}
 */
export function create(device, { name: label, shape, bytes, block, sample_copies: copies }, data) {
  if (shape.kind === 'sampler') return { sampler: createSampler(device, label, shape), bytes, block };
  // Writes must be whole words, and whole levels.
  const padded = new Uint8Array(shape.kind === 'image' && data.length ? bytes : Math.ceil(data.length / 4) * 4);
  padded.set(data);
  if (shape.kind === 'buffer') {
    const { STORAGE, UNIFORM, INDIRECT, VERTEX, INDEX, COPY_SRC, COPY_DST } = GPUBufferUsage;
    const usage = STORAGE | UNIFORM | INDIRECT | VERTEX | INDEX | COPY_SRC | COPY_DST;
    const buffer = device.createBuffer({ label, size: bytes, usage });
    device.queue.writeBuffer(buffer, 0, padded);
    return { buffer, bytes, block };
  }
  const usage = copies ? { ...shape.usage, sampled: true, attachment: true } : shape.usage;
  const image = createImage(device, label, { ...shape, usage, layers: shape.layers * shape.samples, samples: 1 });
  for (const { place, size, offset, rowBytes, rowsPerImage } of data.length ? levels(image, block) : []) {
    device.queue.writeTexture(place, padded, { offset, bytesPerRow: rowBytes, rowsPerImage }, size);
  }
  if (!copies) return { image, bytes, block };

  const samples = createImage(device, label, { ...shape, usage });
  const spread = sampleCopier(device, copies.spread, image, samples);
  const gather = sampleCopier(device, copies.gather, samples, image);
  const encoder = device.createCommandEncoder();
  spread(encoder);
  device.queue.submit([encoder.finish()]);
  return { image, multisampled: { image: samples, spread, gather }, bytes, block };
}

/**
 * @param {GPUDevice} device
 * @param {string} label
 * @param {SamplerShape} shape
 */
function createSampler(device, label, shape) {
  const axes = Array.isArray(shape.address) ? shape.address : [shape.address, shape.address, shape.address];
  const [addressModeU, addressModeV, addressModeW] = axes.map((mode) => ADDRESS_MODES[mode]);
  return device.createSampler({
    label,
    addressModeU,
    addressModeV,
    addressModeW,
    magFilter: shape.filter,
    minFilter: shape.min_filter ?? shape.filter,
    mipmapFilter: shape.mip_filter,
    lodMinClamp: shape.min_lod,
    lodMaxClamp: shape.max_lod ?? Math.max(LAST_LEVEL, shape.min_lod ?? 0),
    maxAnisotropy: shape.anisotropy,
    compare: shape.compare ?? undefined,
  });
}

/**
 * @param {GPUDevice} device
 * @param {string} label
 * @param {ImageShape} shape
 */
function createImage(device, label, { format, dimensions, size: [width, height, depth], mips, layers, samples, usage }) {
  const { TEXTURE_BINDING, STORAGE_BINDING, RENDER_ATTACHMENT, COPY_SRC, COPY_DST } = GPUTextureUsage;
  const isAttached = usage.attachment || format.startsWith('depth');
  const uses = (usage.sampled ? TEXTURE_BINDING : 0) | (usage.storage ? STORAGE_BINDING : 0) | (isAttached ? RENDER_ATTACHMENT : 0);
  const shape = { size: [width, height, depth * layers], dimension: DIMENSIONS[dimensions - 1], mipLevelCount: mips };
  try {
    return device.createTexture({ label, format, ...shape, sampleCount: samples, usage: uses | COPY_SRC | COPY_DST });
  } catch (error) {
    // WebGPU throws only for a format whose feature the adapter lacks.
    throw new Failure('feature', `${error}`);
  }
}

/**
 * Each level of an image, and where it starts among tightly packed rows.
 * @param {GPUTexture} texture
 * @param {Block} block
 */
function* levels(texture, block) {
  for (let mipLevel = 0, offset = 0; mipLevel < texture.mipLevelCount; mipLevel++) {
    const [width, height, depth] = [texture.width, texture.height, texture.depthOrArrayLayers].map((side, axis) =>
      axis < 2 || texture.dimension === '3d' ? Math.max(1, side >> mipLevel) : side,
    );
    const columns = Math.ceil(width / block.width);
    const rowsPerImage = Math.ceil(height / block.height);
    // WebGPU copies whole blocks, even where a small level has only a part of one.
    const size = [columns * block.width, rowsPerImage * block.height, depth];
    const rowBytes = columns * block.bytes;
    const rows = rowsPerImage * depth;
    yield { place: { texture, mipLevel }, size, offset, rowBytes, rows, rowsPerImage };
    offset += rowBytes * rows;
  }
}

/**
 * Copies into each row of a level on its own.
 * @param {GPUCommandEncoder} encoder
 * @param {GPUBuffer} buffer
 * @param {{ place: GPUTexelCopyTextureInfo, size: number[], offset: number, rowBytes: number, rows: number }} level
 * @param {number} period The bytes after which the buffer's contents repeat.
 */
function copyRows(encoder, buffer, { place, size: [width, height], offset, rowBytes, rows }, period) {
  for (let row = 0; row < rows; row++) {
    const origin = [0, row % height, Math.floor(row / height)];
    encoder.copyBufferToTexture({ buffer, offset: (offset + row * rowBytes) % period }, { ...place, origin }, [width]);
  }
}

/**
 * Copies as many bytes as the smaller of two buffers holds, or the whole of an image from a buffer or from its like.
 * @param {GPUCommandEncoder} encoder
 * @param {Resource} from
 * @param {Resource} to
 */
export function copy(encoder, { buffer, image, multisampled, bytes }, to) {
  multisampled?.gather(encoder);
  if (buffer && to.buffer) encoder.copyBufferToBuffer(buffer, 0, to.buffer, 0, Math.min(bytes, to.bytes));
  for (const level of to.image ? levels(to.image, to.block) : []) {
    const { place, size, offset, rowBytes } = level;
    if (image) encoder.copyTextureToTexture({ ...place, texture: image }, place, size);
    else if (buffer && rowBytes % ROW_ALIGNMENT) copyRows(encoder, buffer, level, Infinity);
    else if (buffer) encoder.copyBufferToTexture({ buffer, offset, bytesPerRow: rowBytes, rowsPerImage: size[1] }, place, size);
  }
  to.multisampled?.spread(encoder);
}

/** Buffers full of one word, by device and word. @type {WeakMap<GPUDevice, Map<number, GPUBuffer>>} */
const patterns = new WeakMap();

/**
 * Sets every word. WebGPU can clear only to zero, so this copies from a buffer full of the word.
 * @param {GPUDevice} device
 * @param {GPUCommandEncoder} encoder
 * @param {Resource} target
 * @param {number} word
 */
export function fill(device, encoder, target, word) {
  const known = patterns.get(device) ?? new Map();
  let buffer = known.get(word);
  if (!buffer) {
    buffer = device.createBuffer({ size: PATTERN_BYTES, usage: GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST });
    device.queue.writeBuffer(buffer, 0, new Uint32Array(PATTERN_BYTES / 4).fill(word));
    patterns.set(device, known.set(word, buffer));
  }
  if (target.buffer) {
    for (let at = 0; at < target.bytes; at += PATTERN_BYTES) {
      encoder.copyBufferToBuffer(buffer, 0, target.buffer, at, Math.min(PATTERN_BYTES, target.bytes - at));
    }
  } else if (target.image?.format.startsWith('depth')) {
    clearDepth(encoder, target.image, word / 2 ** 32);
  } else if (target.image) {
    for (const level of levels(target.image, target.block)) copyRows(encoder, buffer, level, 4);
  }
  target.multisampled?.spread(encoder);
}

/**
 * WebGPU lets nothing but a render pass write depth.
 * @param {GPUCommandEncoder} encoder
 * @param {GPUTexture} image
 * @param {number} depthClearValue
 */
function clearDepth(encoder, image, depthClearValue) {
  for (let baseMipLevel = 0; baseMipLevel < image.mipLevelCount; baseMipLevel++) {
    for (let baseArrayLayer = 0; baseArrayLayer < image.depthOrArrayLayers; baseArrayLayer++) {
      const view = image.createView({ dimension: '2d', baseMipLevel, mipLevelCount: 1, baseArrayLayer });
      const operations = /** @type {const} */ ({ depthClearValue, depthLoadOp: 'clear', depthStoreOp: 'store' });
      const depthStencilAttachment = { view, ...operations, ...stencilOperations(image.format, true) };
      encoder.beginRenderPass({ colorAttachments: [], depthStencilAttachment }).end();
    }
  }
}

/**
 * Reads a range of bytes from a buffer, or a whole image as tightly packed rows.
 * @param {GPUDevice} device
 * @param {Resource} source
 * @param {number} start
 * @param {number} end
 */
export async function read(device, { buffer, image, multisampled, bytes, block }, start, end) {
  if (buffer) {
    const [encoder, length] = [device.createCommandEncoder(), Math.min(end, bytes) - start];
    return readBack(device, encoder, length, (staging) => encoder.copyBufferToBuffer(buffer, start, staging, 0, length));
  }
  const packed = new Uint8Array(bytes);
  for (const { place, size, offset, rowBytes, rows } of image ? levels(image, block) : []) {
    const [encoder, bytesPerRow] = [device.createCommandEncoder(), Math.ceil(rowBytes / ROW_ALIGNMENT) * ROW_ALIGNMENT];
    multisampled?.gather(encoder);
    const spaced = await readBack(device, encoder, bytesPerRow * rows, (staging) =>
      encoder.copyTextureToBuffer({ ...place, aspect: readAspect(place.texture) }, { buffer: staging, bytesPerRow, rowsPerImage: size[1] }, size),
    );
    for (let row = 0; row < rows; row++) {
      packed.set(spaced.subarray(row * bytesPerRow, row * bytesPerRow + rowBytes), offset + row * rowBytes);
    }
  }
  return packed;
}

/**
 * Submits `encoder` once `record` has added its copies into a new buffer, and returns that buffer's bytes.
 * @param {GPUDevice} device
 * @param {GPUCommandEncoder} encoder
 * @param {number} size
 * @param {(staging: GPUBuffer) => void} record
 */
export async function readBack(device, encoder, size, record) {
  const staging = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  record(staging);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(GPUMapMode.READ);
  const bytes = new Uint8Array(staging.getMappedRange()).slice();
  staging.destroy();
  return bytes;
}
