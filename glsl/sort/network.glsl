// Sorts the first CAPACITY words of `keys` in place with a bitonic network. It takes 105 steps, whatever the
// keys are. In each step the threads compare and swap pairs of keys that are `gap` apart.
void bitonic_sort() {
    for (uint block = 2; block <= CAPACITY; block *= 2) {
        for (uint gap = block / 2; gap > 0; gap /= 2) {
            for (uint pair = gl_LocalInvocationIndex; pair < CAPACITY / 2; pair += THREADS) {
                uint low = 2 * pair - (pair & (gap - 1));
                uint a = keys[low];
                uint b = keys[low + gap];
                bool ascending = (low & block) == 0;
                if ((a > b) == ascending) {
                    keys[low] = b;
                    keys[low + gap] = a;
                }
            }
            sync_group();
        }
    }
}
