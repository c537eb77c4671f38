/* Predicts with a model of Boskage, XGBoost or LightGBM. Link to boskage_c.
 *
 * Any number of threads may use one model at once. Text is UTF-8, and ends with a zero byte. A call
 * that fails returns NULL or -1, and boskage_last_error tells why. */

#ifndef BOSKAGE_H
#define BOSKAGE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct BoskageModel BoskageModel;

/* What to predict for each row. */
enum {
    BOSKAGE_VALUE = 0, /* the prediction; for a classifier, probabilities */
    BOSKAGE_MARGIN = 1 /* the raw score, before the link function */
};

/* The cause of this thread's last failure. It is valid until this thread's next one. */
const char *boskage_last_error(void);

/* Reads a model file, of any of the three libraries. Free the result with boskage_free. */
BoskageModel *boskage_load(const char *path);

/* The same from a file's content. The bytes need not outlive the call. */
BoskageModel *boskage_load_bytes(const void *bytes, size_t length);

/* No other thread may still be using the model. NULL is allowed. */
void boskage_free(BoskageModel *model);

/* How many values a row has; 0 on failure. */
size_t boskage_features(const BoskageModel *model);

/* Features are counted from 0. The name lives as long as the model. A model that was trained
 * without names fails. */
const char *boskage_feature_name(const BoskageModel *model, size_t feature);

/* How many numbers each row gets; 0 on failure. */
size_t boskage_width(const BoskageModel *model, int output);

/* Predicts for `rows` rows of `columns` numbers, in row-major order. NaN is a missing value.
 * `out` has room for `out_length` numbers, which must be at least `rows` times the width. `threads`
 * is at most 1024; with 0, it chooses the number from the size of the job. Returns 0 on success. */
int boskage_predict(const BoskageModel *model, const double *values, size_t rows, size_t columns,
                    int output, size_t threads, double *out, size_t out_length);

/* The same for rows of floats. */
int boskage_predict_floats(const BoskageModel *model, const float *values, size_t rows,
                           size_t columns, int output, size_t threads, double *out,
                           size_t out_length);

/* Predicts for one row, on this thread. Where `texts` and its entry for a column are not NULL, that
 * UTF-8 string stands in for the column's value: a category, free text, or a date or a number that is
 * written out. Times in `values` are in seconds. `offsets` is NULL, or has one number for each margin. */
int boskage_predict_row(const BoskageModel *model, const double *values, const char *const *texts,
                        size_t columns, const double *offsets, int output, double *out,
                        size_t out_length);

#ifdef __cplusplus
}
#endif

#endif
