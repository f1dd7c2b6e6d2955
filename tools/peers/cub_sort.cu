// Times CUB's radix, merge and block sorts on the keys that vkarms sorts, and prints a document that
// `vkarms report` reads. tools/peers/run builds and runs it; docs/sort.md explains the methods.
//
// Usage: cub_sort DISTRIBUTION FILE [DISTRIBUTION FILE]...
// Each FILE is the output of `vkarms run sort --json` on generated keys.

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

constexpr int MAX_KEYS = 65536;
constexpr Key SENTINEL = 0xFFFFFFFF;
constexpr int ITERATIONS = 200;
constexpr int WARM_UP_ITERATIONS = 100;
// Sorts in one sample of the `batch` method.
constexpr int BATCH = 20;
// Long enough for the host to queue a whole sample while the device is still busy.
constexpr long long BALLAST_CYCLES = 200000;
constexpr std::size_t SCRATCH_BYTES = 16 << 20;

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

// The order of the input is of no account, so both block sorts load it striped, which coalesces.
template <int THREADS, int ITEMS>
struct BlockRadix {
    using Sort = cub::BlockRadixSort<Key, THREADS, ITEMS>;
    using Storage = typename Sort::TempStorage;
    static constexpr const char* NAME = "BlockRadixSort";

    static __device__ void sort(Key (&keys)[ITEMS], Key* out, int count) {
        Sort(*reinterpret_cast<Storage*>(block_storage)).SortBlockedToStriped(keys);
        cub::StoreDirectStriped<THREADS>(threadIdx.x, out, keys, count);
    }
};

template <int THREADS, int ITEMS>
struct BlockMerge {
    using Sort = cub::BlockMergeSort<Key, THREADS, ITEMS>;
    using Store = cub::BlockStore<Key, THREADS, ITEMS, cub::BLOCK_STORE_WARP_TRANSPOSE>;
    union Storage {
        typename Sort::TempStorage sort;
        typename Store::TempStorage store;
    };
    static constexpr const char* NAME = "BlockMergeSort";

    static __device__ void sort(Key (&keys)[ITEMS], Key* out, int count) {
        Storage& storage = *reinterpret_cast<Storage*>(block_storage);
        Sort(storage.sort).Sort(keys, Less{});
        __syncthreads();
        Store(storage.store).Store(out, keys, count);
    }
};

template <typename Block, int THREADS, int ITEMS>
__global__ void __launch_bounds__(THREADS) block_sort(const Key* in, Key* out, int count) {
    Key keys[ITEMS];
    cub::LoadDirectStriped<THREADS>(threadIdx.x, in, keys, count, Key{SENTINEL});
    Block::sort(keys, out, count);
}

// What every sort works with. `in` is never written, so each sample sorts unsorted keys.
struct Bench {
    cudaStream_t stream;
    cudaEvent_t start, stop;
    Key *in, *out;
    void* scratch;
    int count;
};

struct Arm {
    std::string name;
    std::function<void()> launch;
};

// Adds a block sort of this shape if the keys fill more than a quarter of it, and the device can run it.
template <template <int, int> class Kind, int THREADS, int ITEMS>
void add_block_sort(std::vector<Arm>& arms, Bench bench) {
    using Block = Kind<THREADS, ITEMS>;
    constexpr int CAPACITY = THREADS * ITEMS;
    constexpr int BYTES = sizeof(typename Block::Storage);
    int available = 0;
    check(cudaDeviceGetAttribute(&available, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    if (bench.count > CAPACITY || bench.count <= CAPACITY / 4 || BYTES > available) return;

    check(cudaFuncSetAttribute(block_sort<Block, THREADS, ITEMS>, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES));
    const std::string shape = std::to_string(THREADS) + "x" + std::to_string(ITEMS);
    arms.push_back({std::string(Block::NAME) + " " + shape, [bench] {
        block_sort<Block, THREADS, ITEMS><<<1, THREADS, BYTES, bench.stream>>>(bench.in, bench.out, bench.count);
        check(cudaGetLastError());
    }});
}

std::vector<Arm> arms_for(Bench b) {
    std::vector<Arm> arms;
    arms.push_back({"DeviceRadixSort", [b] {
        std::size_t bytes = SCRATCH_BYTES;
        check(cub::DeviceRadixSort::SortKeys(b.scratch, bytes, b.in, b.out, b.count, 0, 32, b.stream));
    }});
    arms.push_back({"DeviceMergeSort", [b] {
        std::size_t bytes = SCRATCH_BYTES;
        check(cub::DeviceMergeSort::SortKeysCopy(b.scratch, bytes, b.in, b.out, b.count, Less{}, b.stream));
    }});
    add_block_sort<BlockRadix, 128, 8>(arms, b);
    add_block_sort<BlockRadix, 256, 4>(arms, b);
    add_block_sort<BlockRadix, 256, 16>(arms, b);
    add_block_sort<BlockRadix, 512, 8>(arms, b);
    add_block_sort<BlockRadix, 512, 32>(arms, b);
    add_block_sort<BlockRadix, 1024, 16>(arms, b);
    // An odd number of keys a thread spares a merge sort its bank conflicts.
    add_block_sort<BlockMerge, 128, 9>(arms, b);
    add_block_sort<BlockMerge, 256, 4>(arms, b);
    add_block_sort<BlockMerge, 256, 5>(arms, b);
    add_block_sort<BlockMerge, 256, 17>(arms, b);
    add_block_sort<BlockMerge, 512, 9>(arms, b);
    add_block_sort<BlockMerge, 1024, 17>(arms, b);
    return arms;
}

bool sorts_rightly(const Arm& arm, Bench bench, const Keys& expected) {
    check(cudaMemsetAsync(bench.out, 0xA5, MAX_KEYS * sizeof(Key), bench.stream));
    arm.launch();
    check(cudaStreamSynchronize(bench.stream));
    Keys found(expected.size());
    check(cudaMemcpy(found.data(), bench.out, found.size() * sizeof(Key), cudaMemcpyDeviceToHost));
    return found == expected;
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
    for (int iteration = -WARM_UP_ITERATIONS; iteration < ITERATIONS; iteration++) {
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

// One array of keys from the JSON that vkarms wrote.
Keys read_keys(const std::string& path, const std::string& field) {
    std::stringstream whole;
    whole << std::ifstream(path).rdbuf();
    const std::string text = whole.str(), opening = "\"" + field + "\":[";
    const std::size_t at = text.find(opening);
    if (at == std::string::npos) fail(path + ": has no `" + field + "`; give the output of `vkarms run sort --json`");
    std::istringstream list(text.substr(at + opening.size()));
    Keys keys;
    char separator = ',';
    for (Key key; separator == ',' && list >> key >> separator;) keys.push_back(key);
    if (keys.empty() || keys.size() > MAX_KEYS) fail(path + ": give from 1 to 65536 keys");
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
    fields << "\"format\":1,\"command\":\"peer\",\"date\":\"" << date << "\",\"library\":\"CUB " << CUB_MAJOR_VERSION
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
    check(cudaMalloc(&bench.in, MAX_KEYS * sizeof(Key)));
    check(cudaMalloc(&bench.out, MAX_KEYS * sizeof(Key)));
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
        const Keys keys = read_keys(argv[argument + 1], "unsorted");
        Keys expected = keys;
        std::sort(expected.begin(), expected.end());
        bench.count = static_cast<int>(keys.size());
        check(cudaMemcpy(bench.in, keys.data(), keys.size() * sizeof(Key), cudaMemcpyHostToDevice));

        const std::vector<Arm> arms = arms_for(bench);
        std::vector<bool> right;
        for (const Arm& arm : arms) right.push_back(sorts_rightly(arm, bench, expected));
        const std::string subject = "\"suite\":\"sort\",\"case\":{\"count\":" + std::to_string(keys.size()) + "," +
                                    text_field("distribution", argv[argument]) + "},";
        for (Method method : METHODS) {
            const auto samples = measure(arms, bench, method);
            for (std::size_t arm = 0; arm < arms.size(); arm++) {
                append(results, subject + text_field("arm", arms[arm].name) + "," + text_field("method", method.name) +
                                    ",\"verified\":" + (right[arm] ? "true," + summary(samples[arm]) : "false"));
                all_right = all_right && right[arm];
            }
        }
    }
    std::printf("{%s,\n\"methods\":[%s],\n\"results\":[%s]}\n", head.c_str(), methods.c_str(), results.c_str());
    return all_right ? 0 : 1;
}
