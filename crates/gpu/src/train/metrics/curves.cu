// Traces curves, and sums over their steps. The steps' areas and the significance are traced from Rust.

__device__ inline u32 row_of(const CurveData& curve, u32 index) {
    return index < curve.first_len ? curve.first_rows[index] : curve.second_rows[index - curve.first_len];
}

KERNEL(FindCurveKeys) {
    if (thread_number() >= args.batch.segments.len) return;
    const u32 position = thread_number();
    const Segment segment = segment_at(args.batch.segments, position);
    const CurveData& curve = args.batch.curves[segment.index];
    const u32 row = row_of(curve, position - segment.start);
    const auto score_of = [&](u32 output) { return args.scores[row * args.row_stride + output * args.output_stride]; };
    const double score = score_of(curve.output) - (curve.rival == curve.output ? 0.0 : score_of(curve.rival));
    report_if_nan(args.first_nan, score, row);
    args.keys[position] = descending_key(score);
}

KERNEL(WeighRows) {
    const SortedCurves& sorted = args.sorted;
    if (thread_number() >= sorted.batch.segments.len) return;
    const u32 position = thread_number();
    const Segment segment = segment_at(sorted.batch.segments, position);
    const CurveData& curve = sorted.batch.curves[segment.index];
    const u32 row = row_of(curve, sorted.order.positions[position] - segment.start);
    const double fraction = curve.has_classes ? (double)(curve.labels[row] == curve.output) : curve.labels[row];
    double copies = 1, unit = 1;
    if (args.weights) split_weight(args.weights[row], copies, unit);
    // `WeightScale::quantize`.
    sorted.positive[position] = (u64)(unit * fraction * curve.factors.positive + 0.5) * (u32)copies;
    sorted.negative[position] = (u64)(unit * (1.0 - fraction) * curve.factors.negative + 0.5) * (u32)copies;
}

// The step that ends at a position. It has no rows and no weight if the next position has the same score.
struct Step {
    u32 rows_above = 0, rows = 0;
    u64 positive_above = 0, negative_above = 0, positive = 0, negative = 0;

    __device__ Step(const SortedCurves& sorted, Segment segment, u32 position) {
        const u64* const keys = sorted.order.keys + segment.start;
        const u32 own = position - segment.start;
        if (own + 1 < segment.len && keys[own + 1] == keys[own]) return;
        rows_above = own > 0 && keys[own - 1] == keys[own] ? count_before(keys, own, keys[own], false) : own;
        rows = own + 1 - rows_above;
        const auto split = [&](const u64* prefix_sums, u64& above, u64& within) {
            const auto before = [&](u32 end) { return end > 0 ? prefix_sums[end - 1] : 0; };
            above = before(segment.start + rows_above) - before(segment.start);
            within = prefix_sums[position] - before(segment.start + rows_above);
        };
        split(sorted.positive, positive_above, positive);
        split(sorted.negative, negative_above, negative);
    }
};

KERNEL(SumOrderedPairs) {
    const Segment segment = segment_numbered(args.sorted.batch.segments, blockIdx.y);
    WideSum twice_in_order;
    for (u64 index = thread_number(); index < segment.len; index += thread_count()) {
        const Step step(args.sorted, segment, segment.start + index);
        twice_in_order.add_product(2 * step.positive_above + step.positive, step.negative);
    }
    twice_in_order.add_to(args.sums + blockIdx.y * WIDE_WORDS);
}

KERNEL(FindStepAreas) {
    if (thread_number() >= args.sorted.batch.segments.len) return;
    const u32 position = thread_number();
    const Segment segment = segment_at(args.sorted.batch.segments, position);
    const Step step(args.sorted, segment, position);
    double area = 0;
    if (step.positive > 0) {
        const double factor = args.sorted.batch.curves[segment.index].negative_factor;
        const auto on_positive_scale = [&](u64 positive, u64 negative) {
            ByClass weights;
            weights.positive = (double)positive;
            weights.negative = (double)negative * factor;
            return weights;
        };
        const ByClass above = on_positive_scale(step.positive_above, step.negative_above);
        const ByClass within = on_positive_scale(step.positive, step.negative);
        area = args.is_proportional ? proportional_area(above, within) : step_end_area(above, within);
    }
    args.areas[position] = area;
}

// There is one curve.
KERNEL(SelectSteps) {
    if (thread_number() >= args.sorted.batch.segments.len) return;
    const u32 position = thread_number();
    const Step step(args.sorted, segment_numbered(args.sorted.batch.segments, 0), position);
    const ByClass factors = args.sorted.batch.curves[0].factors;
    const double fraction = Min()(Max()((args.top_rows - step.rows_above) / max(step.rows, 1u), 0.0), 1.0);
    args.signals[position] = fraction * ((double)step.positive / factors.positive);
    args.backgrounds[position] = fraction * ((double)step.negative / factors.negative);
}

KERNEL(FindBestSignificance) {
    double best = 0;
    for (u64 position = thread_number(); position < args.len; position += thread_count()) {
        ByClass selected;
        selected.positive = args.signals[position];
        selected.negative = args.backgrounds[position];
        best = Max()(best, squared_significance(selected));
    }
    best = block_reduce(best, Max());
    // The bits of numbers that are not negative sort as the numbers do.
    if (threadIdx.x == 0) atomicMax(args.best, (i64)__double_as_longlong(best));
}
