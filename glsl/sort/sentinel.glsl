// Pads a list of keys. It is also an ordinary key: equal keys cannot be told apart.
const uint SENTINEL = 0xFFFFFFFFu;
