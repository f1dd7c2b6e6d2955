// Shared memory is divided into banks, and threads that access it at a power-of-two stride would conflict in
// the same bank. `spread` avoids these conflicts by leaving one word of padding after every BANKS words.
const uint BANKS = 32;

uint spread(uint index) {
    return index + index / BANKS;
}
