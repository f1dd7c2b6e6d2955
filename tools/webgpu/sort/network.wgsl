// Sorts the first CAPACITY words of `keys` in place with a bitonic network. It takes 105 steps, whatever the
// keys are. In each step the threads compare and swap pairs of keys that are `gap` apart.
fn bitonic_sort(thread: u32) {
    for (var block = 2u; block <= CAPACITY; block *= 2) {
        for (var gap = block / 2; gap > 0; gap /= 2) {
            for (var pair = thread; pair < CAPACITY / 2; pair += THREADS) {
                let low = 2 * pair - (pair & (gap - 1));
                let a = keys[low];
                let b = keys[low + gap];
                let ascending = (low & block) == 0;
                if (a > b) == ascending {
                    keys[low] = b;
                    keys[low + gap] = a;
                }
            }
            storageBarrier();
        }
    }
}
