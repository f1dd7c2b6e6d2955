// Pads a list of keys. It is also an ordinary key, which the padding never goes before.
const uint SENTINEL = 0xFFFFFFFFu;
