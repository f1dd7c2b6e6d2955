// Pads a list of keys. It is also an ordinary key: equal keys cannot be told apart.
const SENTINEL = 0xFFFFFFFFu;
