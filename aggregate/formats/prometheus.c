/* Gauges in Prometheus's text format, as node_exporter's textfile collector reads them. */
#include "aggregate/formats/format.h"

#include "aggregate/recording/pick.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

static const struct gauge {
    const char *name, *help;
    size_t member; /* of struct estimate */
} category_gauges[] = {
    {"share_ratio", "Share of active time; of all thread time for idle, or with --include-idle.",
     offsetof(struct estimate, fraction)},
    {"share_low_ratio", "Lower end of the share's confidence interval.",
     offsetof(struct estimate, low)},
    {"share_high_ratio", "Upper end of the share's confidence interval.",
     offsetof(struct estimate, high)},
    {"threads", "Mean number of threads in the category.", offsetof(struct estimate, threads)},
};

static void put_label(FILE *out, const char *name, const char *value)
{
    fprintf(out, "%s=\"", name);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            fputc('\\', out);
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}

static void put_heading(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP stackshot_%s %s\n# TYPE stackshot_%s gauge\n", name, help, name);
}

/* Prometheus gives `job` a meaning of its own. */
static void put_value(FILE *out, const char *name, const struct view_table *jobs,
                      const struct row *row, const char *category, double value)
{
    fprintf(out, "stackshot_%s{", name);
    put_label(out, "program", view_table_cell(jobs, row, "name")->text);
    put_label(out, ",jobid", view_table_cell(jobs, row, "job")->text);
    if (category)
        put_label(out, ",category", category);
    fprintf(out, "} %.12g\n", value);
}

static void put_categories(FILE *out, const struct gauge *gauge, const struct view_table *jobs)
{
    put_heading(out, gauge->name, gauge->help);
    VECTOR_FOR_EACH (row, &jobs->rows) {
        for (enum category category = 0; category < CATEGORY_COUNT; category++) {
            const char *name = category_name(category);
            const char *estimate = (const char *)&view_table_cell(jobs, *row, name)->estimate;
            put_value(out, gauge->name, jobs, *row, name,
                      *(const double *)(estimate + gauge->member));
        }
    }
}

/* For how long the job has hung, or -1 if it does not. */
static double hang_of(const struct document *document, const struct view_table *jobs,
                      const struct row *job)
{
    const struct view_table *hangs = document_table(document, "hangs");
    const char *id = view_table_cell(jobs, job, "job")->text;
    double seconds = -1;
    VECTOR_FOR_EACH (row, &hangs->rows) {
        const struct cell *own = view_table_cell(hangs, *row, "job");
        const char *program = view_table_cell(hangs, *row, "name")->text;
        if (!strcmp(job_name(own->type == CELL_TEXT ? own->text : NULL, program), id) ||
            (own->type != CELL_TEXT && jobs->rows.count == 1))
            seconds = fmax(seconds, view_table_cell(hangs, *row, "duration_s")->number);
    }
    /* A deadlock of threads does not say whose it is. */
    VECTOR_FOR_EACH (finding, &document->findings)
        if (finding->alarm && !finding->tentative && finding->category == CATEGORY_LOCK &&
            jobs->rows.count == 1)
            seconds = fmax(seconds, 0);
    return seconds;
}

static void put_hangs(FILE *out, const struct document *document, const struct view_table *jobs)
{
    put_heading(out, "hung", "1 if the job was hung or deadlocked at its last shot, else 0.");
    VECTOR_FOR_EACH (row, &jobs->rows)
        put_value(out, "hung", jobs, *row, NULL, hang_of(document, jobs, *row) >= 0);
    put_heading(out, "hang_seconds", "For how long the ranks of a hung job have stood still.");
    VECTOR_FOR_EACH (row, &jobs->rows)
        put_value(out, "hang_seconds", jobs, *row, NULL, fmax(hang_of(document, jobs, *row), 0));
}

static void write_prometheus(const struct document *document,
                             const struct format_style *style __attribute__((unused)), FILE *out)
{
    const struct view_table *jobs = document_table(document, "jobs");
    for (size_t i = 0; i < ARRAY_LENGTH(category_gauges); i++)
        put_categories(out, &category_gauges[i], jobs);
    put_hangs(out, document, jobs);
    put_heading(out, "shots", "Shots that the shares rest on.");
    VECTOR_FOR_EACH (row, &jobs->rows)
        put_value(out, "shots", jobs, *row, NULL, view_table_cell(jobs, *row, "shots")->count);
    /* The collector refuses a file whose samples carry their own times. */
    put_heading(out, "last_shot_timestamp_seconds", "When the last shot was taken.");
    VECTOR_FOR_EACH (row, &jobs->rows)
        put_value(out, "last_shot_timestamp_seconds", jobs, *row, NULL,
                  view_table_cell(jobs, *row, "unix_s")->count +
                      view_table_cell(jobs, *row, "span_s")->number);
}

const struct format prometheus_format = {
    .name = "prometheus",
    .timed = true,
    .suffix = ".prom",
    .needs = VIEW_LIST(&jobs_view),
    .write = write_prometheus,
};
