/* Writes what heap.h describes, as the functions of encode.h do. */
#pragma once
#include "perfdata/encode.h"

/* For a record that comes straight from the kernel. */
void decode_sample(const struct event *event, const struct perf_event_header *record, struct sample *sample);
/* The field PERF_SAMPLE_RAW. */
void put_heap_objects(byte_buffer *buffer, enum heap_sample_state state, const struct heap_object *objects,
                      size_t count);

const struct perf_event_header *encode_heap_start(byte_buffer *buffer, uint64_t event_id,
                                                  const struct recorded_heap *heap);
/* Number them from 0, and write each before any sample that has it. It leaves the counts out. */
const struct perf_event_header *encode_heap_stack(byte_buffer *buffer, uint64_t event_id, uint32_t number,
                                                  const struct heap_stack *stack);
const struct perf_event_header *encode_heap_counts(byte_buffer *buffer, uint64_t event_id, uint32_t number,
                                                   const struct heap_counts *counts);
const struct perf_event_header *encode_heap_end(byte_buffer *buffer, uint64_t event_id,
                                                const struct recorded_heap *heap);
