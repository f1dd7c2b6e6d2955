// Threads that use shared memory at a power-of-two stride meet in its banks. A spare word after each row
// of banks keeps them apart.
const uint BANKS = 32;

uint spread(uint index) {
    return index + index / BANKS;
}
