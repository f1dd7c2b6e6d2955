// Times CUB's radix, merge and block sorts on the keys that vkarms sorts, and prints a document that
// `vkarms report` reads. tools/peers/run builds and runs it; docs/sort.md explains the methods.
//
// Usage: cub_sort DISTRIBUTION FILE [DISTRIBUTION FILE]...
// Each FILE is the output of `vkarms run sort --json` on generated keys. If that had --values, pairs are sorted.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <functional>
#include <numeric>
#include <random>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_store.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/version.cuh>

namespace {

using Key = std::uint32_t;
using Keys = std::vector<Key>;

// A value is its key's first position, which is how `vkarms run` gives them too.
using Value = std::uint32_t;

constexpr int MAX_KEYS = 1 << 24;
constexpr Key SENTINEL = 0xFFFFFFFF;
// Half as many again warm up. A long list gets fewer, since a sample of it takes milliseconds.
constexpr int ITERATIONS = 200;
constexpr int LONG_ITERATIONS = 40;
constexpr int LONG_LIST = 1 << 20;
// Sorts in one sample of the `batch` method.
constexpr int BATCH = 20;
// Long enough for the host to queue a whole sample while the device is still busy.
constexpr long long BALLAST_CYCLES = 200000;
// Twice what the longest pairs take. CUB refuses a scratch that is too small.
constexpr std::size_t SCRATCH_BYTES = 2 * std::size_t{MAX_KEYS} * (sizeof(Key) + sizeof(Value));

[[noreturn]] void fail(const std::string& message) {
    std::fprintf(stderr, "cub_sort: %s\n", message.c_str());
    std::exit(2);
}

void check(cudaError_t status) {
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

struct Less {
    __device__ bool operator()(Key a, Key b) const { return a < b; }
};

__global__ void nothing() {}

__global__ void ballast() {
    const long long start = clock64();
    while (clock64() - start < BALLAST_CYCLES) {}
}

extern __shared__ __align__(16) unsigned char block_storage[];

// What every sort works with. The inputs are never written, so each sample sorts unsorted keys.
struct Lists {
    Key *in, *out;
    Value *values_in, *values_out;
    int count;
};

// V is Value for pairs, and cub::NullType for keys alone.
template <typename V>
constexpr bool HAS_VALUES = std::is_same_v<V, Value>;

template <typename V, int THREADS, int ITEMS>
struct BlockRadix {
    using Sort = cub::BlockRadixSort<Key, THREADS, ITEMS, V>;
    using Storage = typename Sort::TempStorage;
    static constexpr const char* NAME = "BlockRadixSort";

    static __device__ void sort(Key (&keys)[ITEMS], V (&values)[ITEMS], Lists lists) {
        Sort sorter(*reinterpret_cast<Storage*>(block_storage));
        if constexpr (HAS_VALUES<V>) {
            sorter.SortBlockedToStriped(keys, values);
            cub::StoreDirectStriped<THREADS>(threadIdx.x, lists.values_out, values, lists.count);
        } else {
            sorter.SortBlockedToStriped(keys);
        }
        cub::StoreDirectStriped<THREADS>(threadIdx.x, lists.out, keys, lists.count);
    }
};

template <typename V, int THREADS, int ITEMS>
struct BlockMerge {
    using Sort = cub::BlockMergeSort<Key, THREADS, ITEMS, V>;
    using Store = cub::BlockStore<Key, THREADS, ITEMS, cub::BLOCK_STORE_WARP_TRANSPOSE>;
    union Storage {
        typename Sort::TempStorage sort;
        typename Store::TempStorage store;
    };
    static constexpr const char* NAME = "BlockMergeSort";

    static __device__ void sort(Key (&keys)[ITEMS], V (&values)[ITEMS], Lists lists) {
        Storage& storage = *reinterpret_cast<Storage*>(block_storage);
        if constexpr (HAS_VALUES<V>) {
            Sort(storage.sort).StableSort(keys, values, Less{});
            __syncthreads();
            Store(storage.store).Store(lists.values_out, values, lists.count);
        } else {
            Sort(storage.sort).Sort(keys, Less{});
        }
        __syncthreads();
        Store(storage.store).Store(lists.out, keys, lists.count);
    }
};

// A stable sort needs its input in order. Keys alone do not, so they are loaded striped, which coalesces.
template <typename Block, typename V, int THREADS, int ITEMS>
__global__ void __launch_bounds__(THREADS) block_sort(Lists lists) {
    Key keys[ITEMS];
    V values[ITEMS];
    if constexpr (HAS_VALUES<V>) {
        cub::LoadDirectBlocked(threadIdx.x, lists.in, keys, lists.count, Key{SENTINEL});
        cub::LoadDirectBlocked(threadIdx.x, lists.values_in, values, lists.count, Value{});
    } else {
        cub::LoadDirectStriped<THREADS>(threadIdx.x, lists.in, keys, lists.count, Key{SENTINEL});
    }
    Block::sort(keys, values, lists);
}

struct Bench : Lists {
    cudaStream_t stream;
    cudaEvent_t start, stop;
    void* scratch;
};

struct Arm {
    std::string name;
    std::function<void()> launch;
};

// Adds a block sort of this shape if the keys fill more than a quarter of it, and the device can run it.
template <template <typename, int, int> class Kind, typename V, int THREADS, int ITEMS>
void add_block_sort(std::vector<Arm>& arms, Bench bench) {
    using Block = Kind<V, THREADS, ITEMS>;
    constexpr int CAPACITY = THREADS * ITEMS;
    constexpr int BYTES = sizeof(typename Block::Storage);
    int available = 0;
    check(cudaDeviceGetAttribute(&available, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    if (bench.count > CAPACITY || bench.count <= CAPACITY / 4 || BYTES > available) return;

    const auto kernel = block_sort<Block, V, THREADS, ITEMS>;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES));
    const std::string shape = std::to_string(THREADS) + "x" + std::to_string(ITEMS);
    arms.push_back({std::string(Block::NAME) + " " + shape, [bench] {
        block_sort<Block, V, THREADS, ITEMS><<<1, THREADS, BYTES, bench.stream>>>(bench);
        check(cudaGetLastError());
    }});
}

template <typename V>
std::vector<Arm> arms_for(Bench b) {
    std::vector<Arm> arms;
    arms.push_back({"DeviceRadixSort", [b] {
        std::size_t bytes = SCRATCH_BYTES;
        check(HAS_VALUES<V> ? cub::DeviceRadixSort::SortPairs(b.scratch, bytes, b.in, b.out, b.values_in, b.values_out,
                                                              b.count, 0, 32, b.stream)
                            : cub::DeviceRadixSort::SortKeys(b.scratch, bytes, b.in, b.out, b.count, 0, 32, b.stream));
    }});
    arms.push_back({"DeviceMergeSort", [b] {
        std::size_t bytes = SCRATCH_BYTES;
        // CUB promises stability only for a sort of pairs in place, so it is left to the check below.
        check(HAS_VALUES<V> ? cub::DeviceMergeSort::SortPairsCopy(b.scratch, bytes, b.in, b.values_in, b.out,
                                                                  b.values_out, b.count, Less{}, b.stream)
                            : cub::DeviceMergeSort::SortKeysCopy(b.scratch, bytes, b.in, b.out, b.count, Less{}, b.stream));
    }});
    add_block_sort<BlockRadix, V, 128, 8>(arms, b);
    add_block_sort<BlockRadix, V, 256, 4>(arms, b);
    add_block_sort<BlockRadix, V, 256, 16>(arms, b);
    add_block_sort<BlockRadix, V, 512, 8>(arms, b);
    add_block_sort<BlockRadix, V, 512, 32>(arms, b);
    add_block_sort<BlockRadix, V, 1024, 16>(arms, b);
    // An odd number of keys a thread spares a merge sort its bank conflicts.
    add_block_sort<BlockMerge, V, 128, 9>(arms, b);
    add_block_sort<BlockMerge, V, 256, 4>(arms, b);
    add_block_sort<BlockMerge, V, 256, 5>(arms, b);
    add_block_sort<BlockMerge, V, 256, 17>(arms, b);
    add_block_sort<BlockMerge, V, 512, 9>(arms, b);
    add_block_sort<BlockMerge, V, 1024, 17>(arms, b);
    return arms;
}

// The right output. Keys alone have no values.
struct Sorted {
    Keys keys;
    std::vector<Value> values;
};

// Gives the device the keys and their positions, and sorts them here.
Sorted upload(const Keys& keys, bool has_values, Bench& bench) {
    Sorted sorted{keys, std::vector<Value>(has_values ? keys.size() : 0)};
    std::iota(sorted.values.begin(), sorted.values.end(), 0);
    bench.count = static_cast<int>(keys.size());
    check(cudaMemcpy(bench.in, keys.data(), keys.size() * sizeof(Key), cudaMemcpyHostToDevice));
    check(cudaMemcpy(bench.values_in, sorted.values.data(), sorted.values.size() * sizeof(Value), cudaMemcpyHostToDevice));
    std::sort(sorted.keys.begin(), sorted.keys.end());
    std::stable_sort(sorted.values.begin(), sorted.values.end(), [&](Value a, Value b) { return keys[a] < keys[b]; });
    return sorted;
}

bool holds(const Key* on_device, const Keys& expected) {
    Keys found(expected.size());
    check(cudaMemcpy(found.data(), on_device, found.size() * sizeof(Key), cudaMemcpyDeviceToHost));
    return found == expected;
}

bool sorts_rightly(const Arm& arm, Bench bench, const Sorted& expected) {
    for (Key* list : {bench.out, bench.values_out}) check(cudaMemsetAsync(list, 0xA5, bench.count * sizeof(Key), bench.stream));
    arm.launch();
    check(cudaStreamSynchronize(bench.stream));
    return holds(bench.out, expected.keys) && holds(bench.values_out, expected.values);
}

struct Method {
    const char* name;
    const char* description;
    // Sorts in a graph between the events; with 0, one sort is launched directly.
    int graphed;
};

constexpr Method METHODS[] = {
    {"single",
     "One sort between two CUDA events, queued behind a ballast kernel so that the host's launch cost is hidden, "
     "with warm caches and the arms in a new order each iteration. This is how vkarms times an arm, except that "
     "events and launches have other fixed costs than Vulkan's timestamps and dispatches, and that CUDA checks "
     "no buffer bounds.",
     0},
    {"batch",
     "20 sorts back to back in one CUDA graph, divided by 20. This spreads the cost of the events and of the "
     "first launch, which every vkarms time includes in full, so it favours the peer.",
     BATCH},
};

cudaGraphExec_t capture(const Arm& arm, Bench bench, int repeats) {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    check(cudaStreamBeginCapture(bench.stream, cudaStreamCaptureModeGlobal));
    for (int repeat = 0; repeat < repeats; repeat++) arm.launch();
    check(cudaStreamEndCapture(bench.stream, &graph));
    check(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    check(cudaGraphDestroy(graph));
    return ready;
}

// Each arm's samples in microseconds, sorted.
std::vector<std::vector<double>> measure(const std::vector<Arm>& arms, Bench bench, Method method) {
    std::vector<cudaGraphExec_t> graphs;
    if (method.graphed > 0) {
        for (const Arm& arm : arms) graphs.push_back(capture(arm, bench, method.graphed));
    }
    const auto launch = [&](std::size_t arm) {
        if (graphs.empty()) arms[arm].launch();
        else check(cudaGraphLaunch(graphs[arm], bench.stream));
    };

    std::vector<std::vector<double>> samples(arms.size());
    std::vector<std::size_t> order(arms.size());
    std::iota(order.begin(), order.end(), 0);
    std::mt19937 random(1);
    const int iterations = bench.count > LONG_LIST ? LONG_ITERATIONS : ITERATIONS;
    for (int iteration = -iterations / 2; iteration < iterations; iteration++) {
        std::shuffle(order.begin(), order.end(), random);
        for (std::size_t arm : order) {
            ballast<<<1, 1, 0, bench.stream>>>();
            launch(arm); // warms the caches
            check(cudaEventRecord(bench.start, bench.stream));
            launch(arm);
            check(cudaEventRecord(bench.stop, bench.stream));
            check(cudaEventSynchronize(bench.stop));
            float milliseconds = 0;
            check(cudaEventElapsedTime(&milliseconds, bench.start, bench.stop));
            if (iteration >= 0) samples[arm].push_back(milliseconds * 1e3 / std::max(method.graphed, 1));
        }
    }
    for (cudaGraphExec_t graph : graphs) check(cudaGraphExecDestroy(graph));
    for (auto& each : samples) std::sort(each.begin(), each.end());
    return samples;
}

// The JSON fields of a time.
std::string summary(const std::vector<double>& sorted) {
    std::ostringstream fields;
    for (int percent : {10, 50, 90}) {
        fields << "\"p" << percent << "_us\":" << sorted[(sorted.size() - 1) * percent / 100] << ",";
    }
    fields << "\"mean_us\":" << std::accumulate(sorted.begin(), sorted.end(), 0.0) / sorted.size();
    return fields.str();
}

std::string read_text(const std::string& path) {
    std::stringstream whole;
    whole << std::ifstream(path).rdbuf();
    return whole.str();
}

// The input's keys, from the JSON that vkarms wrote.
Keys read_keys(const std::string& path, const std::string& text) {
    const std::string opening = "\"unsorted\":[";
    const std::size_t at = text.find(opening);
    if (at == std::string::npos) fail(path + ": has no `unsorted`; give the output of `vkarms run sort --json`");
    std::istringstream list(text.substr(at + opening.size()));
    Keys keys;
    char separator = ',';
    for (Key key; separator == ',' && list >> key >> separator;) keys.push_back(key);
    if (keys.empty() || keys.size() > MAX_KEYS) fail(path + ": give from 1 to " + std::to_string(MAX_KEYS) + " keys");
    return keys;
}

std::string header() {
    cudaDeviceProp device;
    int driver = 0;
    check(cudaGetDeviceProperties(&device, 0));
    check(cudaDriverGetVersion(&driver));
    char date[32];
    const std::time_t now = std::time(nullptr);
    std::strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", std::gmtime(&now));
    std::ostringstream fields;
    fields << "\"format\":2,\"command\":\"peer\",\"date\":\"" << date << "\",\"library\":\"CUB " << CUB_MAJOR_VERSION
           << "." << CUB_MINOR_VERSION << "." << CUB_SUBMINOR_VERSION << "\",\"device\":\"" << device.name
           << "\",\"toolchain\":\"CUDA driver " << driver / 1000 << "." << driver % 1000 / 10 << ", nvcc "
           << __CUDACC_VER_MAJOR__ << "." << __CUDACC_VER_MINOR__ << " -O3\"";
    return fields.str();
}

void append(std::string& list, const std::string& object) {
    list += (list.empty() ? "\n{" : ",\n{") + object + "}";
}

std::string text_field(const std::string& name, const std::string& value) {
    return "\"" + name + "\":\"" + value + "\"";
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3 || argc % 2 == 0) fail("usage: cub_sort DISTRIBUTION FILE [DISTRIBUTION FILE]...");
    const std::string head = header();
    Bench bench{};
    check(cudaStreamCreate(&bench.stream));
    check(cudaEventCreate(&bench.start));
    check(cudaEventCreate(&bench.stop));
    for (Key** list : {&bench.in, &bench.out, &bench.values_in, &bench.values_out}) {
        check(cudaMalloc(list, MAX_KEYS * sizeof(Key)));
    }
    check(cudaMalloc(&bench.scratch, SCRATCH_BYTES));

    // The floors come first, and bring the device up to its working clock.
    std::string methods, results;
    const Arm empty{"nothing", [bench] { nothing<<<1, 1, 0, bench.stream>>>(); }};
    for (int round = 0; round < 10; round++) measure({empty}, bench, METHODS[0]);
    for (Method method : METHODS) {
        append(methods, text_field("name", method.name) + "," + text_field("description", method.description) +
                            ",\"floor\":{" + summary(measure({empty}, bench, method)[0]) + "}");
    }

    bool all_right = true;
    for (int argument = 1; argument < argc; argument += 2) {
        const std::string path = argv[argument + 1], text = read_text(path);
        const bool has_values = text.find("\"values\":[") != std::string::npos;
        const Sorted expected = upload(read_keys(path, text), has_values, bench);

        const std::vector<Arm> arms = has_values ? arms_for<Value>(bench) : arms_for<cub::NullType>(bench);
        std::vector<bool> right;
        for (const Arm& arm : arms) right.push_back(sorts_rightly(arm, bench, expected));
        const std::string subject = "\"suite\":\"sort\",\"case\":{\"count\":" + std::to_string(bench.count) + "," +
                                    text_field("distribution", argv[argument]) + (has_values ? ",\"values\":true}," : "},");
        for (Method method : METHODS) {
            const auto samples = measure(arms, bench, method);
            for (std::size_t arm = 0; arm < arms.size(); arm++) {
                append(results, subject + text_field("arm", arms[arm].name) + "," + text_field("name", arms[arm].name) + "," +
                                    text_field("method", method.name) + ",\"verdict\":" +
                                    (right[arm] ? "\"verified\"," + summary(samples[arm]) : "\"wrong\""));
                all_right = all_right && right[arm];
            }
        }
    }
    std::printf("{%s,\n\"methods\":[%s],\n\"results\":[%s]}\n", head.c_str(), methods.c_str(), results.c_str());
    return all_right ? 0 : 1;
}
