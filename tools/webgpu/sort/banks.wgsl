// Shared memory is divided into banks, and threads that access it at a power-of-two stride would conflict in
// the same bank. `spread` avoids these conflicts by leaving one word of padding after every BANKS words.
const BANKS = 32u;

fn spread(index: u32) -> u32 {
    return index + index / BANKS;
}
