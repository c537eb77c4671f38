// Totals without rounding. See `exact.rs`.

// `ExactSum`, which works on integers and so cannot be traced. All the threads of a block make one, add their
// own terms, and call `add_to`.
//
// A term changes three neighbouring words of the long number, and most terms are alike in size. So a thread
// keeps the words around its first term in registers. Any other term goes to the block's shared words.
class BlockExactSum {
    static constexpr u32 WINDOW = 5, NO_WINDOW = 1u << 30;
    i64* shared_words;
    u32 first_word = NO_WINDOW;
    i64 window[WINDOW] = {};

  public:
    __device__ BlockExactSum() {
        __shared__ i64 words[SUM_WORDS];
        shared_words = words;
        if (threadIdx.x < SUM_WORDS) words[threadIdx.x] = 0;
        __syncthreads();
    }

    __device__ void add(double term, u32 times) {
        const u64 bits = __double_as_longlong(term);
        const u32 biased_exponent = (bits >> 52) & 0x7ff;
        // The last word counts the terms that are not finite.
        if (biased_exponent == 0x7ff) return atomic_add(shared_words + SUM_WORDS - 1, 1);
        const u64 product = ((bits & ((1ULL << 52) - 1)) | ((u64)(biased_exponent != 0) << 52)) * times;
        if (product == 0) return;
        const u32 lowest_bit = max(biased_exponent, 1u) - 1 + SUM_FIRST_BIT;
        const u32 word = lowest_bit / 32, shift = lowest_bit % 32;
        const u64 upper = product >> (32 - shift);
        const i64 sign = bits >> 63 ? -1 : 1;
        const i64 digits[3] = {sign * (u32)(product << shift), sign * (u32)upper, sign * (u32)(upper >> 32)};

        if (first_word == NO_WINDOW) first_word = max(word, 1u) - 1;
        const u32 offset = word - first_word;
        if (offset > WINDOW - 3) {
            for (u32 i = 0; i < 3; ++i) atomic_add(shared_words + word + i, digits[i]);
            return;
        }
        // Registers can only be indexed by constants.
#pragma unroll
        for (u32 start = 0; start <= WINDOW - 3; ++start) {
#pragma unroll
            for (u32 i = 0; i < 3; ++i) window[start + i] += offset == start ? digits[i] : 0;
        }
    }

    __device__ void add_to(i64* total) {
        const u32 end = warp_reduce(first_word == NO_WINDOW ? 0 : first_word + WINDOW, Max());
        for (u32 word = warp_reduce(first_word, Min()); word < end; ++word) {
            i64 sum = 0;
#pragma unroll
            for (u32 i = 0; i < WINDOW; ++i) sum += first_word + i == word ? window[i] : 0;
            sum = warp_reduce(sum, Plus());
            if (lane_number() == 0 && sum != 0) atomic_add(shared_words + word, sum);
        }
        __syncthreads();
        if (threadIdx.x < SUM_WORDS && shared_words[threadIdx.x] != 0) {
            atomic_add(total + threadIdx.x, shared_words[threadIdx.x]);
        }
    }
};

// A 128-bit sum of products. All the threads of a block must call `add_to`.
class WideSum {
    u64 low = 0, high = 0;

  public:
    __device__ void add_product(u64 a, u64 b) {
        low += a * b;
        high += __umul64hi(a, b) + (low < a * b);
    }

    __device__ void add_to(i64* total) {
        const u32 digits[WIDE_WORDS] = {(u32)low, (u32)(low >> 32), (u32)high, (u32)(high >> 32)};
#pragma unroll
        for (u32 word = 0; word < WIDE_WORDS; ++word) {
            const i64 sum = block_reduce((i64)digits[word], Plus());
            if (threadIdx.x == 0 && sum != 0) atomic_add(total + word, sum);
        }
    }
};
