// Runs TreeSHAP programs, with a thread for each row and program. The model crate's `shap/program.rs`
// defines the terms, and its `shap/interpreter.rs` does the same arithmetic in the same order.

// A thread for each value.
KERNEL(ReadColumns) {
    const u64 index = thread_number();
    if (index >= args.slots * args.values.rows) return;
    args.columns[index] = value_of(args.values, index / args.values.rows, index % args.values.rows);
}

// The state of one row in one program. All the lanes of a warp run the same program.
struct Stack {
    ShapProgram program;
    // A credit for each point, and then for each branch: hot, alive, and a reach and a value for each
    // point. The stacks of a warp's lanes are interleaved, so that its accesses coalesce.
    double* numbers;
    // This row's first sum; the others follow `rows` apart. Null for a lane past the last row.
    double* sums;
    u64 rows;

    __device__ double& credit(u32 point) const { return numbers[point * WARP]; }
    __device__ double& of_branch(u32 branch, u32 index) const {
        return numbers[(u64)(program.points + branch * 2 * (1 + program.points) + index) * WARP];
    }
    __device__ double& hot(u32 branch) const { return of_branch(branch, 0); }
    __device__ double& alive(u32 branch) const { return of_branch(branch, 1); }
    __device__ double& reach(u32 branch, u32 point) const { return of_branch(branch, 2 + 2 * point); }
    __device__ double& value(u32 branch, u32 point) const { return of_branch(branch, 3 + 2 * point); }
    __device__ const Point* table(u32 index) const { return program.tables + (u64)index * program.points; }

    // No other thread has this sum. The addition is atomic only so that this one need not wait for it.
    __device__ void add_to_sum(u32 sum, double term) const {
        if (sums) atomicAdd(sums + sum * rows, term);
    }

    // Whether the row's own value `x` takes the first branch.
    __device__ bool takes_first(const Step& step, double x) const {
        if (isnan(x)) return step.flags & MISSING_IS_FIRST;
        bool goes_left = x <= step.threshold;
        if (step.flags & HAS_SET) {
            const u32 category = x;
            goes_left = category / 64 < step.words && (program.words[step.first_word + category / 64] >> category % 64 & 1);
        }
        return goes_left == bool(step.flags & LEFT_IS_FIRST);
    }

    // The first branch's constant, or its linear term at `x`.
    __device__ double first_constant(const Step& step, double x) const {
        if (!(step.flags & HAS_TERM)) return step.constants[0];
        const double* term = (const double*)program.words + step.first_word;
        const double slope = term[0], centre = term[1], lower = term[2], upper = term[3];
        return isnan(x) ? 0.0 : ((x < lower ? lower : upper < x ? upper : x) - centre) * slope;
    }

    // The way down. Returns whether any row of the warp is alive on the first branch.
    __device__ bool open(const Step& step, double pull, double first_hot, double second_hot) const {
        for (u32 point = 0; point < program.points; ++point) {
            const double parent_reach = reach(step.parent, point);
            const double first_reach = parent_reach * fma(pull, table(step.table)[point].gate, step.fraction);
            reach(step.branch, point) = first_reach;
            value(step.branch, point) = step.constants[0];
            reach(step.branch + 1, point) = parent_reach - first_reach;
            value(step.branch + 1, point) = step.constants[1];
        }
        const double parent_alive = alive(step.parent);
        const double first_alive = step.fraction == 0.0 ? parent_alive * first_hot : parent_alive;
        hot(step.branch) = first_hot;
        alive(step.branch) = first_alive;
        hot(step.branch + 1) = second_hot;
        alive(step.branch + 1) = parent_alive;
        return lanes_where(first_alive > 0.0) != 0;
    }

    // The way up. A fork that was never opened has `first` and `second` as its branches' values.
    template <bool WAS_OPENED>
    __device__ void close(const Step& step, double pull, double first, double second) const {
        double total_credit = 0.0;
        for (u32 point = 0; point < program.points; ++point) {
            if (WAS_OPENED) {
                first = value(step.branch, point);
                second = value(step.branch + 1, point);
            }
            const Point factors = table(step.table)[point];
            const double difference = first - second;
            const double effect = reach(step.parent, point) * difference;
            value(step.parent, point) += fma(fma(pull, factors.gate, step.fraction), difference, second);
            total_credit = fma(effect, factors.weight, total_credit);
            if (step.partners > 0) credit(point) = effect * factors.weight;
        }
        add_to_sum(step.sum, pull * total_credit);

        // Credits the interactions of the fork's feature with the others on its path.
        if (step.partners == 0) return;
        const double if_cold = lifted(0);
        for (u32 index = 0; index < step.partners; ++index) {
            const Partner partner = program.partners[step.first_partner + index];
            add_to_sum(partner.sum, pull * (hot(partner.branch) * lifted(partner.table) - if_cold));
        }
    }

    // The last fork's credit, with each point's term multiplied by its `lift` in one table.
    __device__ double lifted(u32 index) const {
        double sum = 0.0;
        for (u32 point = 0; point < program.points; ++point) sum = fma(credit(point), table(index)[point].lift, sum);
        return sum;
    }

    // The row's value in slot `s` is `values[s * rows]`.
    __device__ void execute(const double* values) const {
        for (u32 sum = 0; sums && sum < program.sum_count; ++sum) sums[sum * rows] = 0.0;
        hot(0) = alive(0) = 1.0;
        for (u32 point = 0; point < program.points; ++point) {
            reach(0, point) = 1.0;
            value(0, point) = 0.0;
        }
        for (u32 next = 0; next < program.step_count;) {
            const Step step = program.steps[next++];
            const double was_hot = hot(step.previous);
            if (!(step.flags & OPENS)) {
                close<true>(step, fma(was_hot, -step.fraction, hot(step.branch)), 0.0, 0.0);
                continue;
            }
            const double x = values[step.slot * rows];
            const double is_hot = takes_first(step, x) ? was_hot : 0.0;
            const double pull = fma(was_hot, -step.fraction, is_hot);
            if (step.flags & CLOSES) close<false>(step, pull, first_constant(step, x), step.constants[1]);
            else if (!open(step, pull, is_hot, was_hot - is_hot)) next = step.second_start;
        }
    }
};

// Each warp loops over work items, which are one program for 32 rows.
KERNEL(RunPrograms) {
    const u64 warp = thread_number() / WARP;
    const u64 items_per_program = (args.rows + WARP - 1) / WARP;
    double* const numbers = args.stacks + warp * WARP * args.stack_len + lane_number();
    for (u64 item = warp; item < args.program_count * items_per_program; item += thread_count() / WARP) {
        const ShapProgram program = args.programs[item / items_per_program];
        const u32 row = item % items_per_program * WARP + lane_number();
        // Lanes past the last row must take part in the warp's votes, so they repeat it and write nothing.
        double* const sums = row < args.rows ? args.sums + program.first_sum * args.rows + row : nullptr;
        Stack{program, numbers, sums, args.rows}.execute(args.columns + min(row, args.rows - 1));
    }
}

// A thread for each total and row.
KERNEL(AddUpSums) {
    const u64 index = thread_number();
    const u64 total = index / args.rows, row = index % args.rows;
    if (total >= args.total_count) return;
    double sum = 0.0;
    for (u64 position = args.starts[total]; position < args.starts[total + 1]; ++position) {
        sum += args.sums[args.sum_order[position] * args.rows + row];
    }
    args.totals[index] = sum;
}
