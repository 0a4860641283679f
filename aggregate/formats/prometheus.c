/* Gauges in Prometheus's text format, as node_exporter's textfile collector reads them. */
#include "aggregate/formats/format.h"

#include <stddef.h>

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

static void write_prometheus(const struct document *document,
                             const struct format_style *style __attribute__((unused)), FILE *out)
{
    const struct view_table *jobs = document_table(document, "jobs");
    for (size_t i = 0; i < ARRAY_LENGTH(category_gauges); i++)
        put_categories(out, &category_gauges[i], jobs);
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
