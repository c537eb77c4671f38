// Cox's loss, with a thread for each subject or for each risk set. The formulas are traced from Rust.

struct RowWeight {
    double copies = 1, unit = 1;

    __device__ RowWeight(const CoxData& data, u64 subject) {
        if (data.weights) split_weight(data.weights[data.rows[subject]], copies, unit);
    }
};

__device__ inline double shift_of(const CoxData& data, u32 set) {
    return from_order_key(data.shifts[data.last_subjects[set]]);
}

KERNEL(FindLogRisks) {
    const CoxData& data = args.data;
    const u64 subject = thread_number();
    if (subject >= data.subject_count) return;
    const double ln_risk = args.margins[data.rows[subject]] + (data.weights ? ln_weight(RowWeight(data, subject).unit) : 0);
    data.risks[subject] = ln_risk;
    data.shifts[subject] = order_key(ceil(ln_risk));
}

KERNEL(ShiftRisks) {
    const CoxData& data = args.data;
    const u64 subject = thread_number();
    if (subject >= data.subject_count) return;
    const double risk = exponential(data.risks[subject] - shift_of(data, data.sets[subject]));
    data.risks[subject] = risk;
    // `WeightScale::quantize`.
    data.risk_sums[subject] = (u64)(risk * data.risk_factor + 0.5) * (u32)RowWeight(data, subject).copies;
}

KERNEL(JoinSets) {
    const CoxData& data = args.data;
    const u64 set = thread_number();
    if (set >= data.set_count) return;
    const u64 before = set > 0 ? data.risk_sums[data.last_subjects[set - 1]] : 0;
    data.totals[set] = (double)(data.risk_sums[data.last_subjects[set]] - before) / data.risk_factor;
    data.ratios[set + 1] = set + 1 < data.set_count ? exponential(shift_of(data, set) - shift_of(data, set + 1)) : 1.0;
    if (set == 0) data.ratios[0] = 1.0;
}

KERNEL(FindHazardTerms) {
    const CoxData& data = args.data;
    const u64 set = thread_number();
    if (set >= data.set_count) return;
    hazard_of_set(args.event_weights[set], data.totals[set], data.totals[set], args.curvatures[set]);
    args.squared_ratios[set] = data.ratios[set + 1] * data.ratios[set + 1];
}

KERNEL(WriteDerivatives) {
    const CoxData& data = args.data;
    const u64 subject = thread_number();
    if (subject >= data.subject_count) return;
    const u32 row = data.rows[subject], set = data.sets[subject];
    derivatives(data.totals[set], args.curvatures[set], data.risks[subject], RowWeight(data, subject).unit,
                data.are_events[subject], args.gradients[row], args.hessians[row]);
}

// The threads loop over the subjects.
KERNEL(SumEventLosses) {
    const CoxData& data = args.data;
    BlockExactSum sum;
    for (u64 subject = thread_number(); subject < data.subject_count; subject += thread_count()) {
        if (!data.are_events[subject]) continue;
        const RowWeight weight(data, subject);
        const u32 set = data.sets[subject];
        const double loss = event_loss(args.margins[data.rows[subject]], shift_of(data, set), data.totals[set]);
        sum.add(weight.unit * loss, weight.copies);
    }
    sum.add_to(args.sum);
}
