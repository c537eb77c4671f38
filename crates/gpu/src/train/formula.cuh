// A copy of a formula's constants, which a kernel makes before its loop so that they stay in registers.
struct Constants {
    // C++ has no arrays of length 0.
    double values[CONSTANT_COUNT + 1];

    __device__ explicit Constants(const double* stored) {
        for (int i = 0; i < CONSTANT_COUNT; ++i) values[i] = stored[i];
    }
};
