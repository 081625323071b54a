/* Debian's GNU Scientific Library as it ships, with libgsl-dbg: sparse matrices, trees, splines and statistics. */
#include "trace.h"

#include <gsl/gsl_bst.h>
#include <gsl/gsl_histogram.h>
#include <gsl/gsl_rstat.h>
#include <gsl/gsl_sort_vector.h>
#include <gsl/gsl_spblas.h>
#include <gsl/gsl_spline.h>

enum { SIZE = 24, BINS = 8 };

struct reading {
	double level;
	int sensor, changes;
};

struct model {
	gsl_spmatrix *links, *packed_links;
	gsl_vector *levels, *next_levels;
	gsl_bst_workspace *by_level;
	gsl_histogram *spread;
	gsl_spline *response;
	gsl_interp_accel *cursor;
	gsl_rstat_workspace *totals;
	struct reading readings[SIZE];
};

static int by_level(const void *left, const void *right, __attribute__((unused)) void *context)
{
	const struct reading *a = left, *b = right;
	return a->level != b->level ? (a->level > b->level) - (a->level < b->level) : a->sensor - b->sensor;
}

static void track_nodes(struct gsl_bst_avl_node *node, const char *owner)
{
	if (!node)
		return;
	TRACK_OWNED(struct gsl_bst_avl_node, node, 1, owner);
	track_nodes(node->avl_link[0], owner);
	track_nodes(node->avl_link[1], owner);
}

static void track_matrix(const gsl_spmatrix *matrix, size_t column_entries, const char *owner)
{
	TRACK_OWNED(gsl_spmatrix, matrix, 1, owner);
	TRACK_DATA(matrix->data, matrix->nzmax * sizeof(double), owner);
	TRACK_DATA(matrix->i, matrix->nzmax * sizeof(int), owner);
	TRACK_DATA(matrix->p, column_entries * sizeof(int), owner);
	if (matrix->tree) {
		TRACK_OWNED(gsl_bst_workspace, matrix->tree, 1, owner);
		track_nodes(matrix->tree->table.avl_table.avl_root, owner);
	}
}

static void track(const struct model *model)
{
	TRACK(struct model, model, 1);
	track_matrix(model->links, model->links->nzmax, "model.links");
	track_matrix(model->packed_links, SIZE + 1, "model.packed_links");
	TRACK_OWNED(gsl_vector, model->levels, 1, "model.levels");
	TRACK_DATA(model->levels->data, SIZE * sizeof(double), "model.levels");
	TRACK_OWNED(gsl_vector, model->next_levels, 1, "model.next_levels");
	TRACK_DATA(model->next_levels->data, SIZE * sizeof(double), "model.next_levels");
	TRACK_OWNED(gsl_bst_workspace, model->by_level, 1, "model.by_level");
	track_nodes(model->by_level->table.avl_table.avl_root, "model.by_level");
	TRACK_OWNED(gsl_histogram, model->spread, 1, "model.spread");
	TRACK_DATA(model->spread->range, (BINS + 1) * sizeof(double), "model.spread");
	TRACK_DATA(model->spread->bin, BINS * sizeof(double), "model.spread");
	TRACK_OWNED(gsl_spline, model->response, 1, "model.response");
	TRACK_OWNED(gsl_interp, model->response->interp, 1, "model.response");
	TRACK_DATA(model->response->x, SIZE * sizeof(double), "model.response");
	TRACK_DATA(model->response->y, SIZE * sizeof(double), "model.response");
	TRACK_OWNED(gsl_interp_accel, model->cursor, 1, "model.cursor");
	TRACK_OWNED(gsl_rstat_workspace, model->totals, 1, "model.totals");
	TRACK_OWNED(gsl_rstat_quantile_workspace, model->totals->median_workspace_p, 1, "model.totals");
}

static void step(struct model *model, size_t round)
{
	gsl_spblas_dgemv(CblasNoTrans, 1, model->packed_links, model->levels, 0, model->next_levels);
	for (size_t i = 0; i < SIZE; i++) {
		double level = gsl_spline_eval(model->response, gsl_vector_get(model->next_levels, i), model->cursor);
		gsl_vector_set(model->levels, i, level * (0.5 + gsl_spmatrix_get(model->links, i, (i + round) % SIZE)));
		gsl_histogram_increment(model->spread, level);
		gsl_rstat_add(level, model->totals);
		struct reading *reading = gsl_bst_find(&model->readings[i], model->by_level);
		reading->changes += reading->level < level;
	}
	gsl_sort_vector(model->next_levels);
	gsl_bst_trav walk;
	for (struct reading *at = gsl_bst_trav_first(&walk, model->by_level); at; at = gsl_bst_trav_next(&walk))
		at->changes /= 2;
}

int main(void)
{
	static struct model *volatile running;
	struct model *model = running = malloc(sizeof(*model));
	*model = (struct model){.links = gsl_spmatrix_alloc(SIZE, SIZE),
	                        .levels = gsl_vector_alloc(SIZE),
	                        .next_levels = gsl_vector_alloc(SIZE),
	                        .by_level = gsl_bst_alloc(gsl_bst_avl, NULL, by_level, NULL),
	                        .spread = gsl_histogram_calloc_uniform(BINS, 0, SIZE),
	                        .response = gsl_spline_alloc(gsl_interp_linear, SIZE),
	                        .cursor = gsl_interp_accel_alloc(),
	                        .totals = gsl_rstat_alloc()};
	double inputs[SIZE], outputs[SIZE];
	for (int i = 0; i < SIZE; i++) {
		inputs[i] = i;
		outputs[i] = i * 7 % SIZE;
		gsl_vector_set(model->levels, i, i);
		for (int link = 0; link < 4; link++)
			gsl_spmatrix_set(model->links, i, (i * 5 + link * 7) % SIZE, 0.25);
		model->readings[i] = (struct reading){outputs[i], i};
		gsl_bst_insert(&model->readings[i], model->by_level);
	}
	gsl_spline_init(model->response, inputs, outputs, SIZE);
	model->packed_links = gsl_spmatrix_compress(model->links, GSL_SPMATRIX_CSR);
	track(model);
	for (size_t round = 0; trace_round(); round++)
		step(running, round);
	return 0;
}
