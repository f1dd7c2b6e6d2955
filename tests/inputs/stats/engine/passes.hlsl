// Three entry points, and registers whose numbers collide.
cbuffer Frame : register(b0) { float4x4 transform; };
Texture2D source : register(t0);
SamplerState linear_sampler : register(s0);
RWStructuredBuffer<float4> result : register(u0);

float4 VSMain(float3 position : POSITION) : SV_Position { return mul(transform, float4(position, 1)); }

float4 PSMain(float2 uv : TEXCOORD0) : SV_Target { return source.Sample(linear_sampler, uv); }

[numthreads(8, 4, 1)]
void Copy(uint3 id : SV_DispatchThreadID) { result[id.x] = mul(transform, source.Load(int3(id))); }
