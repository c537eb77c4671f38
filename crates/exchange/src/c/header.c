/* A gradient-boosted model, exported by Boskage. It is C99, needs only the C library, allocates nothing, and may be
 * called from several threads at once. To link several models, compile each with its own -DBOSKAGE_PREFIX=name. */

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "the model needs NaN and infinities, so compile it without -ffast-math"
#endif

#ifndef BOSKAGE_PREFIX
#define BOSKAGE_PREFIX boskage
#endif
#define JOIN(prefix, name) prefix##_##name
#define EXPAND_AND_JOIN(prefix, name) JOIN(prefix, name)
#define PUBLIC(name) EXPAND_AND_JOIN(BOSKAGE_PREFIX, name)

/* The length of a row, of its offsets and of its predictions, and the names of the first and the last. */
extern const int PUBLIC(columns), PUBLIC(offsets), PUBLIC(outputs);
extern const char *const PUBLIC(column_names)[], *const PUBLIC(output_names)[];

/* Writes the predictions for one row, which has the columns in the order of training. NaN is a missing value, and times
 * are in seconds since 1970. A category that is a number stands for itself, and one that is text goes through
 * boskage_category. The offsets may be NULL if the model takes none.
 *
 * Returns 0, or else 1 + the column of an unknown category, if the model was trained to refuse those. */
int PUBLIC(predict)(const double *row, const double *offsets, double *predictions);

/* The number that stands for a category in a column of text, which is UTF-8. NULL is a missing value. */
double PUBLIC(category)(int column, const char *text);

/* A split sends a row to `left` if the value in its slot is at most the threshold, and otherwise to the node after that.
 * A leaf has its value as the threshold, and leads to itself. */
typedef struct { double threshold; uint32_t slot, left; } Node;
/* Eight trees are walked at once. They take `min_steps`, and then up to `extra_steps` while any still moves. */
typedef struct { uint32_t roots[8], min_steps, extra_steps; } Group;
/* A column that the model reads. A categorical one has `key_count` of the keys, from `first_key` on. */
typedef struct { uint32_t column, first_key, key_count, categories; uint8_t kind; } Input;
enum { TIME, NUMBER, NUMBER_WITHOUT_ZEROS, NUMERIC_CATEGORY, TEXT_CATEGORY };
typedef struct { const char *text; double number, code; } Key;
/* A term of a linear leaf. A leaf's first term has only its intercept, as the centre, and how many follow, as the slot. */
typedef struct { uint32_t slot; double slope, centre, lower, upper; } Term;
