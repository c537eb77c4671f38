// Reads what a custom loss has returned. The threads of a layer loop over the rows.

__device__ inline double cell_of(const Returned& matrix, u64 row, u32 column) {
    return load_as_double(matrix.address + (i64)row * matrix.row_stride + column * matrix.column_stride, matrix.dtype);
}

// A layer for each output.
KERNEL(TakeDerivatives) {
    double* const gradients = args.derivatives + blockIdx.y * args.rows;
    double* const hessians = gradients + gridDim.y * args.rows;
    double highest = 0, highest_negated = 0;
    u64 has_non_finite = 0;
    for (u64 row = thread_number(); row < args.rows; row += thread_count()) {
        const bool has_weight = !args.weights || args.weights[row] > 0.0;
        const double gradient = has_weight ? cell_of(args.gradients, row, blockIdx.y) : 0.0;
        const double hessian = has_weight ? cell_of(args.hessians, row, blockIdx.y) : 0.0;
        has_non_finite |= gradient * 0.0 != 0.0 || hessian * 0.0 != 0.0;
        highest = Max()(highest, hessian);
        highest_negated = Max()(highest_negated, -hessian);
        gradients[row] = gradient;
        hessians[row] = args.keeps_negative_hessians ? hessian : Max()(hessian, 0.0);
    }
    highest = block_reduce(highest, Max());
    highest_negated = block_reduce(highest_negated, Max());
    has_non_finite = block_reduce(has_non_finite, Max());
    if (threadIdx.x > 0) return;
    atomicMax(&args.extremes->highest_hessian, (u64)__double_as_longlong(highest));
    atomicMax(&args.extremes->highest_negated_hessian, (u64)__double_as_longlong(highest_negated));
    atomicMax(&args.extremes->has_non_finite, has_non_finite);
}

KERNEL(SumDerivatives) {
    const u32 output = blockIdx.y / SUMS_PER_OUTPUT, outputs = gridDim.y / SUMS_PER_OUTPUT;
    const bool is_absolute = blockIdx.y % SUMS_PER_OUTPUT == 1, is_hessian = blockIdx.y % SUMS_PER_OUTPUT == 2;
    const double* const values = args.derivatives + (is_hessian ? outputs + output : output) * args.rows;
    BlockExactSum sum;
    for (u64 row = thread_number(); row < args.rows; row += thread_count()) {
        double copies = 1, unit = 1;
        if (args.weights) split_weight(args.weights[row], copies, unit);
        sum.add((is_absolute ? fabs(values[row]) : values[row]) * unit, copies);
    }
    sum.add_to(args.sums + blockIdx.y * SUM_WORDS);
}
