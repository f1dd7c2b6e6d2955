// Work that a test can scale with -D WAVES, to see that a driver kept it.
#ifndef WAVES
#define WAVES 1
#endif

vec4 waves(vec4 value) {
    for (int i = 0; i < WAVES; i++) value = sin(value * 3.0 + float(i));
    return value;
}
