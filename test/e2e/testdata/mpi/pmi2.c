// Each rank prints what it has learnt through version 2 of PMI.
#include <slurm/pmi2.h>
#include <stdio.h>

#define MUST(call) if ((call) != PMI2_SUCCESS) return fprintf(stderr, "%s has failed\n", #call), 1

int main(void) {
  int spawned, size, rank, app, length, found;
  char job[64], key[64], value[64], mapping[64], shared[64];
  MUST(PMI2_Init(&spawned, &size, &rank, &app));
  MUST(PMI2_Job_GetId(job, sizeof job));
  snprintf(key, sizeof key, "key%d", rank);
  snprintf(value, sizeof value, "from;%d", rank);
  MUST(PMI2_KVS_Put(key, value));
  if (rank % 2 == 0) MUST(PMI2_Info_PutNodeAttr("first", key));
  MUST(PMI2_Info_GetNodeAttr("first", shared, sizeof shared, &found, 1));
  MUST(PMI2_KVS_Fence());
  snprintf(key, sizeof key, "key%d", size - 1 - rank);
  MUST(PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length));
  MUST(PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found));
  printf("%d/%d %s %s %s\n", rank, size, value, shared, mapping);
  MUST(PMI2_Finalize());
  return 0;
}
