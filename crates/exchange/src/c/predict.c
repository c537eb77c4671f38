double PUBLIC(category)(int column, const char *text) {
    for (const Input *input = INPUTS; text != NULL && input < INPUTS + INPUT_COUNT; ++input) {
        if (input->column != (uint32_t)column || input->kind != TEXT_CATEGORY) continue;
        for (uint32_t low = input->first_key, high = low + input->key_count; low < high;) {
            const uint32_t middle = low + (high - low) / 2;
            const int order = strcmp(KEYS[middle].text, text);
            if (order == 0) return KEYS[middle].code;
            if (order < 0) low = middle + 1;
            else high = middle;
        }
        return input->categories;
    }
    return NAN;
}

/* A number, or a category's code. That of an unknown category is the number of known ones. */
static double read_cell(const Input *input, double cell) {
    if (input->kind == TIME || isnan(cell)) return cell;
    if (input->kind == TEXT_CATEGORY) return cell >= 0 && cell < input->categories ? cell : input->categories;
    for (const double *missing = MISSING_NUMBERS; !isnan(*missing); ++missing) {
        if (cell == *missing) return NAN;
    }
    if (input->kind != NUMERIC_CATEGORY) return input->kind == NUMBER_WITHOUT_ZEROS && fabs(cell) <= ZERO ? NAN : cell;
    for (uint32_t low = input->first_key, high = low + input->key_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (KEYS[middle].number == cell) return KEYS[middle].code;
        if (KEYS[middle].number < cell) low = middle + 1;
        else high = middle;
    }
    return input->categories;
}

/* Slot 0 is below every threshold. Each feature then has two: one where a missing value is NaN, and so goes right, and one
 * where it goes left. A category is in `codes` instead, where a missing one follows the unknown one. */
typedef struct { double values[1 + 2 * FEATURE_COUNT]; uint32_t codes[HAS_CATEGORIES ? 1 + 2 * FEATURE_COUNT : 1]; } Slots;

#if HAS_LISTS
/* A list is its length, and then the sorted codes that go left. */
static int is_listed(const uint32_t *list, uint32_t code) {
    for (uint32_t low = 1, high = 1 + list[0]; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (list[middle] == code) return 1;
        if (list[middle] < code) low = middle + 1;
        else high = middle;
    }
    return 0;
}
#endif

/* It has no branch that a processor could mispredict, unless a column has very many categories. */
static inline size_t step(const Slots *slots, size_t at) {
    const Node *const node = NODES + at;
    size_t goes_right = !(slots->values[node->slot] <= node->threshold);
#if HAS_CATEGORIES
    const uint32_t code = slots->codes[node->slot], set = SETS[at];
#if HAS_LISTS
    if (set >= LIST) return node->left + !is_listed(LISTS + (set - LIST), code);
#endif
    goes_right |= GOES_RIGHT[set + code / 32] >> code % 32 & 1;
#endif
    return node->left + goes_right;
}

static inline double leaf_value(const Slots *slots, size_t at) {
#if HAS_LINEAR_LEAVES
    const Term *const first = TERMS + FIRST_TERMS[at];
    double sum = first->centre;
    for (const Term *term = first + 1; term <= first + first->slot; ++term) {
        const double x = slots->values[term->slot];
        sum += term->slope * ((x < term->lower ? term->lower : x > term->upper ? term->upper : x) - term->centre);
    }
    if (!isnan(sum)) return sum;
#endif
    (void)slots;
    return NODES[at].threshold;
}

static double add_trees(const Slots *slots, const Group *groups, double margin) {
#define FOR_EACH_TREE(action) action(0) action(1) action(2) action(3) action(4) action(5) action(6) action(7)
#define START(tree) size_t at##tree = group->roots[tree];
#define STEP(tree) at##tree = step(slots, at##tree);
#define PLUS_PLACE(tree) +at##tree
#define ADD_LEAF(tree) margin += leaf_value(slots, at##tree);
    for (const Group *group = groups; group < groups + GROUPS_PER_OUTPUT; ++group) {
        FOR_EACH_TREE(START)
        for (uint32_t left = group->min_steps; left > 0; --left) {
            FOR_EACH_TREE(STEP)
        }
        for (uint32_t left = group->extra_steps; left > 0; --left) {
            const size_t before = FOR_EACH_TREE(PLUS_PLACE);
            FOR_EACH_TREE(STEP)
            if (before == FOR_EACH_TREE(PLUS_PLACE)) break;
        }
        FOR_EACH_TREE(ADD_LEAF)
    }
    return margin;
}

int PUBLIC(predict)(const double *row, const double *offsets, double *predictions) {
    double features[FEATURE_COUNT + 1], margins[MARGIN_COUNT];
    Slots slots;
    for (int index = 0; index < INPUT_COUNT; ++index) {
        const Input *const input = INPUTS + index;
        features[index] = read_cell(input, row[input->column]);
        if (input->kind >= NUMERIC_CATEGORY && features[index] == input->categories) {
            if (UNKNOWN_IS_ERROR) return 1 + (int)input->column;
            if (UNKNOWN_IS_MISSING) features[index] = NAN;
        }
    }
    derive(features);

    slots.values[0] = -INFINITY;
    if (HAS_CATEGORIES) memset(slots.codes, 0, sizeof slots.codes);
    for (int index = 0; index < FEATURE_COUNT; ++index) {
        const double value = features[index];
        slots.values[1 + 2 * index] = value;
        slots.values[2 + 2 * index] = isnan(value) ? -INFINITY : value;
#if HAS_CATEGORIES
        if (index < INPUT_COUNT && INPUTS[index].kind >= NUMERIC_CATEGORY) {
            slots.codes[2 + 2 * index] = isnan(value) ? INPUTS[index].categories + 1 : (uint32_t)value;
        }
#endif
    }
    for (int output = 0; output < MARGIN_COUNT; ++output) {
        double margin = INTERCEPTS[output];
        if (output < OFFSET_COUNT) margin += offsets[output];
        if (OFFSET_FEATURES[output] >= 0) margin += features[OFFSET_FEATURES[output]];
        margins[output] = add_trees(&slots, GROUPS + output * GROUPS_PER_OUTPUT, margin);
    }
    apply_link(margins, predictions);
    return 0;
}
