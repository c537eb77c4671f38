// Selects ranks among residuals.

static_assert(DIGITS == THREADS, "a thread for each digit");

KERNEL(TallyDigits) {
    __shared__ i64 tally[DIGITS];
    const RankSearch& search = item_of_block(p.searches, p.count);
    const Share share = share_of(search.span, RESIDUAL_ROWS_PER_BLOCK);
    tally[threadIdx.x] = 0;
    __syncthreads();

    // The highest digits are nearly all alike, so a thread adds up each run of one before it shares it.
    u32 last_digit = 0;
    i64 run = 0;
    for (u32 position = share.start + threadIdx.x; position < share.end; position += THREADS) {
        const u32 row = search.span.rows[position];
        const u64 digits = key_of(search.labels[row] - search.margins[row]) >> p.shift;
        if (digits / DIGITS != search.prefix) continue;
        if (digits % DIGITS != last_digit) {
            if (run != 0) add_atomically(tally + last_digit, run);
            last_digit = digits % DIGITS, run = 0;
        }
        run += sums_of(search.rounded, row).hessian;
    }
    if (run != 0) add_atomically(tally + last_digit, run);
    __syncthreads();
    if (tally[threadIdx.x] != 0) add_atomically(p.tallies + (&search - p.searches) * DIGITS + threadIdx.x, tally[threadIdx.x]);
}

// A block for each search.
KERNEL(SettleDigits) {
    __shared__ i64 tally[DIGITS];
    i64& own = p.tallies[(u64)blockIdx.x * DIGITS + threadIdx.x];
    tally[threadIdx.x] = own;
    own = 0;
    __syncthreads();
    if (threadIdx.x > 0) return;
    RankSearch& search = p.searches[blockIdx.x];
    u32 digit = 0;
    i64 rank = search.rank;
    for (; digit + 1 < DIGITS && tally[digit] < rank; ++digit) rank -= tally[digit];
    search.prefix = search.prefix * DIGITS + digit;
    search.rank = rank;
}
