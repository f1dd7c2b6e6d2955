// Blurs along one axis: across into half floats, or down into the 8-bit result.

static const int RADIUS = 2;

[[vk::binding(0)]] Texture2D<float4> source;
#if ACROSS
static const int2 STEP = int2(1, 0);
[[vk::binding(1)]] [[spv::format_rgba16f]] RWTexture2D<float4> target;
#else
static const int2 STEP = int2(0, 1);
[[vk::binding(1)]] [[spv::format_rgba8]] RWTexture2D<float4> target;
#endif

[numthreads(8, 8, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    uint2 size;
    source.GetDimensions(size.x, size.y);
    if (any(id.xy >= size)) return;
    float4 sum = 0;
    for (int i = -RADIUS; i <= RADIUS; i++) {
        sum += source.Load(int3(clamp(int2(id.xy) + i * STEP, 0, int2(size) - 1), 0));
    }
    target[id.xy] = sum / (2 * RADIUS + 1);
}
