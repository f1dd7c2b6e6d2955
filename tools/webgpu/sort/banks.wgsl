// Threads that use shared memory at a power-of-two stride meet in its banks. A spare word after each row
// of banks keeps them apart.
const BANKS = 32u;

fn spread(index: u32) -> u32 {
    return index + index / BANKS;
}
