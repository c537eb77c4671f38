// One pass of radix selection among residuals, whose weights are their rounded hessians.

static_assert(DIGITS == THREADS, "a block has a thread for each digit");

KERNEL(WeighDigits) {
    __shared__ i64 weights[DIGITS];
    const RankSearch& search = item_of_block(args.searches, args.count);
    const Positions positions = positions_of_block(search.span, ROWS_PER_BLOCK);
    weights[threadIdx.x] = 0;
    __syncthreads();

    // The leading digits are nearly all the same, and their atomics would collide. So a thread sums each run
    // of one digit by itself.
    u32 run_digit = 0;
    i64 run_weight = 0;
    for (u32 position = positions.start + threadIdx.x; position < positions.end; position += THREADS) {
        const u32 row = search.span.rows[position];
        const u64 leading_digits = order_key(search.data.labels[row] - search.data.margins[row]) >> args.shift;
        if (leading_digits / DIGITS != search.prefix) continue;
        if (leading_digits % DIGITS != run_digit) {
            if (run_weight != 0) atomic_add(weights + run_digit, run_weight);
            run_digit = leading_digits % DIGITS;
            run_weight = 0;
        }
        run_weight += pair_of(search.data.pairs, row).hessian;
    }
    if (run_weight != 0) atomic_add(weights + run_digit, run_weight);
    __syncthreads();
    if (weights[threadIdx.x] != 0) {
        atomic_add(args.digit_weights + (&search - args.searches) * DIGITS + threadIdx.x, weights[threadIdx.x]);
    }
}

// A block for each search.
KERNEL(ChooseDigits) {
    __shared__ i64 weights[DIGITS];
    i64& own = args.digit_weights[(u64)blockIdx.x * DIGITS + threadIdx.x];
    weights[threadIdx.x] = own;
    own = 0;
    __syncthreads();
    if (threadIdx.x > 0) return;
    RankSearch& search = args.searches[blockIdx.x];
    u32 digit = 0;
    i64 rank = search.rank;
    for (; digit + 1 < DIGITS && weights[digit] < rank; ++digit) rank -= weights[digit];
    search.prefix = search.prefix * DIGITS + digit;
    search.rank = rank;
}
