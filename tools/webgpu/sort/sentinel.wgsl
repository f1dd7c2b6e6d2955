// The value that pads a list of keys. A real key may have this value too: padding never sorts before a real
// key.
const SENTINEL = 0xFFFFFFFFu;
