// SHAP values, a thread for each row and tour. The arithmetic is that of `shap/interpreter.rs`.

KERNEL(ReadColumns) {
    const u64 index = thread_number();
    if (index < p.slots * p.values.rows) p.columns[index] = value_of(p.values, index / p.values.rows, index % p.values.rows);
}

// One row's way through a tour. The numbers of a warp's lanes lie side by side.
struct Traveller {
    DeviceShapProgram program;
    double* stack;
    // This row's first sum, and how far apart its sums are. Null for a lane past the last row.
    double* sums;
    u64 rows;

    __device__ double& at(u32 branch, u32 number) const { return stack[(u64)(program.points + branch * 2 * (1 + program.points) + number) * WARP]; }
    __device__ double& hot(u32 branch) const { return at(branch, 0); }
    __device__ double& alive(u32 branch) const { return at(branch, 1); }
    __device__ double& reach(u32 branch, u32 point) const { return at(branch, 2 + 2 * point); }
    __device__ double& value(u32 branch, u32 point) const { return at(branch, 3 + 2 * point); }
    __device__ double& credit(u32 point) const { return stack[point * WARP]; }
    __device__ const Point* table(u32 table) const { return program.tables + (u64)table * program.points; }

    // No other thread has this sum. An atomic addition only spares this one the wait for it.
    __device__ void add(u32 sum, double term) const {
        if (sums) atomicAdd(sums + sum * rows, term);
    }

    __device__ bool takes_first(const Step& step, double x) const {
        if (isnan(x)) return step.flags & MISSING_IS_FIRST;
        bool goes_left = x <= step.threshold;
        if (step.flags & HAS_SET) goes_left = (u32)x / 64 < step.words && program.words[step.first_word + (u32)x / 64] >> (u32)x % 64 & 1;
        return goes_left == bool(step.flags & LEFT_IS_FIRST);
    }

    __device__ double first_constant(const Step& step, double x) const {
        if (!(step.flags & HAS_TERM)) return step.constants[0];
        const double* term = (const double*)program.words + step.first_word;
        const double slope = term[0], centre = term[1], lower = term[2], upper = term[3];
        return isnan(x) ? 0.0 : ((x < lower ? lower : upper < x ? upper : x) - centre) * slope;
    }

    __device__ bool open(const Step& step, double pull, double first_hot, double second_hot) const {
        for (u32 point = 0; point < program.points; ++point) {
            const double whole = reach(step.parent, point);
            const double first = whole * fma(pull, table(step.table)[point].gate, step.fraction);
            reach(step.branch, point) = first;
            value(step.branch, point) = step.constants[0];
            reach(step.branch + 1, point) = whole - first;
            value(step.branch + 1, point) = step.constants[1];
        }
        const double above = alive(step.parent), below = step.fraction == 0.0 ? above * first_hot : above;
        hot(step.branch) = first_hot;
        alive(step.branch) = below;
        hot(step.branch + 1) = second_hot;
        alive(step.branch + 1) = above;
        return __any_sync(WHOLE_WARP, below > 0.0);
    }

    // A fork that was never opened has `first` and `second` for its branches' values.
    template <bool WAS_OPENED>
    __device__ void close(const Step& step, double pull, double first, double second) const {
        double total = 0.0;
        for (u32 point = 0; point < program.points; ++point) {
            if (WAS_OPENED) first = value(step.branch, point), second = value(step.branch + 1, point);
            const Point factors = table(step.table)[point];
            const double gap = first - second, effect = reach(step.parent, point) * gap;
            value(step.parent, point) += fma(fma(pull, factors.gate, step.fraction), gap, second);
            total = fma(effect, factors.weight, total);
            if (step.partners > 0) credit(point) = effect * factors.weight;
        }
        add(step.sum, pull * total);
        if (step.partners == 0) return;
        const double if_cold = lifted(0);
        for (u32 index = 0; index < step.partners; ++index) {
            const Partner partner = program.partners[step.first_partner + index];
            add(partner.sum, pull * (hot(partner.branch) * lifted(partner.table) - if_cold));
        }
    }

    __device__ double lifted(u32 which) const {
        double sum = 0.0;
        for (u32 point = 0; point < program.points; ++point) sum = fma(credit(point), table(which)[point].lift, sum);
        return sum;
    }

    __device__ void travel(const double* values) const {
        for (u32 sum = 0; sums && sum < program.sums; ++sum) sums[sum * rows] = 0.0;
        hot(0) = alive(0) = 1.0;
        for (u32 point = 0; point < program.points; ++point) reach(0, point) = 1.0, value(0, point) = 0.0;
        for (u32 next = 0; next < program.step_count;) {
            const Step step = program.steps[next++];
            const double was_hot = hot(step.previous);
            if (!(step.flags & OPENS)) {
                close<true>(step, fma(was_hot, -step.fraction, hot(step.branch)), 0.0, 0.0);
                continue;
            }
            const double x = values[step.slot * rows], is_hot = takes_first(step, x) ? was_hot : 0.0;
            const double pull = fma(was_hot, -step.fraction, is_hot);
            if (step.flags & CLOSES) close<false>(step, pull, first_constant(step, x), step.constants[1]);
            else if (!open(step, pull, is_hot, was_hot - is_hot)) next = step.second_start;
        }
    }
};

KERNEL(RunShapPrograms) {
    const u64 warp = thread_number() / WARP, warps_in_tour = (p.rows + WARP - 1) / WARP;
    double* const stack = p.stacks + warp * WARP * p.stack_numbers + lane_number();
    for (u64 item = warp; item < p.count * warps_in_tour; item += thread_count() / WARP) {
        const DeviceShapProgram program = p.programs[item / warps_in_tour];
        const u32 row = item % warps_in_tour * WARP + lane_number();
        double* const sums = row < p.rows ? p.sums + program.first_sum * p.rows + row : nullptr;
        Traveller{program, stack, sums, p.rows}.travel(p.columns + min(row, p.rows - 1));
    }
}

KERNEL(AddUpSums) {
    const u64 index = thread_number(), total = index / p.rows, row = index % p.rows;
    if (total >= p.count) return;
    double sum = 0.0;
    for (u64 at = p.starts[total]; at < p.starts[total + 1]; ++at) sum += p.sums[p.order[at] * p.rows + row];
    p.totals[index] = sum;
}
