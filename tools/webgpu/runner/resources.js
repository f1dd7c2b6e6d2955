// A plan's buffers, images and samplers, and the fills and copies between them.

/**
 * @typedef {{ kind: 'buffer', bytes: number }
 *   | { kind: 'image', width: number, height: number, format: GPUTextureFormat }
 *   | { kind: 'sampler', linear: boolean, repeat: boolean }} Shape
 * @typedef {{ name: string, shape: Shape, init: string, output: boolean, borrowed: number | null,
 *   bytes: number, data_bytes: number }} Declared
 * @typedef {{ buffer: GPUBuffer, image?: undefined, binding: GPUBindingResource, bytes: number }
 *   | { buffer?: undefined, image?: GPUTexture, binding: GPUBindingResource, bytes: number }} Resource
 */

/** A fill copies from a buffer of this size, which holds the longest row of an image. */
const PATTERN_BYTES = 1 << 22;
/** WebGPU copies several rows of an image at once only if they are this far apart. */
const ROW_ALIGNMENT = 256;

/**
 * @param {GPUDevice} device
 * @param {Declared} declared
 * @param {Uint8Array} data The first contents; what follows them is zero.
 * @returns {Resource}
 */
export function create(device, { name: label, shape, bytes }, data) {
  if (shape.kind === 'sampler') {
    const filter = shape.linear ? 'linear' : 'nearest';
    const address = shape.repeat ? 'repeat' : 'clamp-to-edge';
    const settings = /** @type {const} */ ({ magFilter: filter, minFilter: filter, addressModeU: address, addressModeV: address });
    return { binding: device.createSampler({ label, ...settings }), bytes };
  }
  // Writes must be whole words, and whole images.
  const padded = new Uint8Array(shape.kind === 'image' ? bytes : Math.ceil(data.length / 4) * 4);
  padded.set(data);
  if (shape.kind === 'buffer') {
    const { STORAGE, UNIFORM, INDIRECT, COPY_SRC, COPY_DST } = GPUBufferUsage;
    const buffer = device.createBuffer({ label, size: bytes, usage: STORAGE | UNIFORM | INDIRECT | COPY_SRC | COPY_DST });
    device.queue.writeBuffer(buffer, 0, padded);
    return { buffer, binding: { buffer }, bytes };
  }
  const { TEXTURE_BINDING, STORAGE_BINDING, COPY_SRC, COPY_DST } = GPUTextureUsage;
  const size = [shape.width, shape.height];
  const usage = TEXTURE_BINDING | STORAGE_BINDING | COPY_SRC | COPY_DST;
  const image = device.createTexture({ label, size, format: shape.format, usage });
  device.queue.writeTexture({ texture: image }, padded, { bytesPerRow: bytes / shape.height }, size);
  return { image, binding: image.createView(), bytes };
}

/**
 * The copies that move the first `bytes` of an image to or from tightly packed rows.
 * @param {GPUTexture} texture
 * @param {number} rowBytes
 * @param {number} bytes
 * @param {boolean} singly Whether each row must be a copy of its own.
 */
function* rows(texture, rowBytes, bytes, singly) {
  const whole = singly || rowBytes % ROW_ALIGNMENT ? 0 : Math.floor(bytes / rowBytes);
  if (whole) yield { place: { texture }, layout: { bytesPerRow: rowBytes }, size: [texture.width, whole] };
  for (let y = whole; y * rowBytes < bytes; y++) {
    const width = Math.floor((Math.min(rowBytes, bytes - y * rowBytes) * texture.width) / rowBytes);
    yield { place: { texture, origin: [0, y] }, layout: { offset: y * rowBytes }, size: [width, 1] };
  }
}

/**
 * Copies as many bytes as the smaller holds. Two images must be alike.
 * @param {GPUCommandEncoder} encoder
 * @param {Omit<Resource, 'binding'>} from
 * @param {Omit<Resource, 'binding'>} to
 */
export function copy(encoder, from, to) {
  const bytes = Math.min(from.bytes, to.bytes);
  if (from.buffer && to.buffer) {
    encoder.copyBufferToBuffer(from.buffer, 0, to.buffer, 0, bytes);
  } else if (from.buffer && to.image) {
    for (const { place, layout, size } of rows(to.image, to.bytes / to.image.height, bytes, false)) {
      encoder.copyBufferToTexture({ buffer: from.buffer, ...layout }, place, size);
    }
  } else if (from.image && to.buffer) {
    for (const { place, layout, size } of rows(from.image, from.bytes / from.image.height, bytes, false)) {
      encoder.copyTextureToBuffer(place, { buffer: to.buffer, ...layout }, size);
    }
  } else if (from.image && to.image) {
    encoder.copyTextureToTexture({ texture: from.image }, { texture: to.image }, [to.image.width, to.image.height]);
  }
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
  } else if (target.image) {
    for (const { place, size } of rows(target.image, target.bytes / target.image.height, target.bytes, true)) {
      encoder.copyBufferToTexture({ buffer }, place, size);
    }
  }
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
