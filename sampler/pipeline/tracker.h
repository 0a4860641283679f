/* Follows processes and threads through their lives, by the capture process's records. */
#pragma once

#include "sampler/messages/queue.h"
#include "sampler/messages/records.h"
#include "sampler/messages/request.h"
#include "sampler/sampler.h"

/* It posts to `queue`, and adds to `requests` what the capture process should know. */
struct tracker *tracker_create(const struct sampler_options *options, struct message_queue *queue,
                               request_list *requests);
/* Not before the sink has had its last sample, which points into the tracker. */
void tracker_destroy(struct tracker *tracker);

/* A batch is the records of one reply. It ends just before its last shot is posted. */
void tracker_begin_batch(struct tracker *tracker);
void tracker_end_batch(struct tracker *tracker);
/* Any but a RECORD_SHOT. Returns whether another shot would give a better sample than this. */
bool tracker_take_record(struct tracker *tracker, const struct record *record);

/* Leaves out of the processes' accounting what they have used so far. */
void tracker_restart_usage(struct tracker *tracker);
/* Posts the kernel's accounting: of threads that have run, or with `all` of every one. */
void tracker_report_usage(struct tracker *tracker, bool all);
/* After a shot: posts the readings of resources that are due, or at the run's end `all`. */
void tracker_report_resources(struct tracker *tracker, int64_t origin_ns, bool all);

/* Posts the end of everything that is left. */
void tracker_end_all(struct tracker *tracker);

/* Another thread may use them once MESSAGE_END has been posted. */
struct image_cache *tracker_images(const struct tracker *tracker);
