// One pass of radix selection among residuals, whose weights are their rounded hessians.

static_assert(DIGITS == THREADS, "a block has a thread for each digit");

// A sum in shared memory, where only 32-bit atomics are fast.
struct SplitSum {
    u32 low, high;

    __device__ void add(u64 term) {
        const u32 carry = atomicAdd(&low, (u32)term) > ~(u32)term;
        if (carry + (u32)(term >> 32) != 0) atomicAdd(&high, carry + (u32)(term >> 32));
    }
};

KERNEL(WeighDigits) {
    __shared__ SplitSum weights[2 * DIGITS];
    LeafSearch& search = item_of_block(args.searches, args.count);
    const Positions positions = positions_of_block(search.span, ROWS_PER_BLOCK);
    const bool has_candidates = search.has_candidates;
    if (has_candidates && positions.start >= search.candidate_count) return;
    weights[threadIdx.x] = weights[DIGITS + threadIdx.x] = {0, 0};
    __syncthreads();

    const u64 lower_prefix = search.lower.prefix, upper_prefix = search.upper.prefix;
    const auto sum_of = [&](u64 key) -> SplitSum* {
        const u64 prefix = (key >> args.shift) / DIGITS, digit = (key >> args.shift) % DIGITS;
        return prefix == lower_prefix ? weights + digit : prefix == upper_prefix ? weights + DIGITS + digit : nullptr;
    };
    if (has_candidates) {
        for (u32 index = positions.start + threadIdx.x; index < min(positions.end, search.candidate_count); index += THREADS) {
            const Candidate candidate = search.candidates[index];
            if (SplitSum* const sum = sum_of(candidate.key)) sum->add(candidate.weight);
        }
    } else {
        const OutputRows data = search.data;
        const u32* const rows = search.span.rows;
        bool has_room = args.copies;
        for (u32 position = positions.start + threadIdx.x; position < positions.end; position += THREADS) {
            const u32 row = rows[position];
            const u64 key = order_key(data.labels[row] - data.margins[row]);
            SplitSum* const sum = sum_of(key);
            if (!sum) continue;
            const i64 weight = pair_of(data.pairs, row).hessian;
            sum->add(weight);
            if (!has_room) continue;
            const u32 index = atomicAdd(&search.candidate_count, 1u);
            has_room = index < search.capacity;
            if (has_room) search.candidates[index] = {key, weight};
        }
    }
    __syncthreads();
    for (u32 index = threadIdx.x; index < 2 * DIGITS; index += THREADS) {
        const i64 weight = (u64)weights[index].high << 32 | weights[index].low;
        if (weight != 0) atomic_add(args.digit_weights + (&search - args.searches) * 2 * DIGITS + index, weight);
    }
}

// A block for each leaf. Each thread sums the weights below its own digit.
KERNEL(ChooseDigits) {
    __shared__ i64 weights[2 * DIGITS];
    LeafSearch& search = args.searches[blockIdx.x];
    const RankSearch ranks[2] = {search.lower, search.upper};
    for (u32 index = threadIdx.x; index < 2 * DIGITS; index += THREADS) {
        i64& weight = args.digit_weights[(u64)blockIdx.x * 2 * DIGITS + index];
        weights[index] = weight;
        weight = 0;
    }
    __syncthreads();
    for (u32 side = 0; side < 2; ++side) {
        const i64* const own = weights + (ranks[side].prefix == ranks[0].prefix ? 0 : DIGITS);
        if (own[threadIdx.x] == 0) continue;
        i64 rank = ranks[side].rank;
#pragma unroll 8
        for (u32 digit = 0; digit < threadIdx.x; ++digit) rank -= own[digit];
        if (rank <= 0 || rank > own[threadIdx.x]) continue;
        (side == 0 ? search.lower : search.upper) = {ranks[side].prefix * DIGITS + threadIdx.x, rank};
    }
    if (threadIdx.x > 0 || !args.has_copied || search.has_candidates) return;
    search.has_candidates = search.candidate_count <= search.capacity;
    if (!search.has_candidates) search.candidate_count = 0;
}
