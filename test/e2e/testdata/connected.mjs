// Uses Google's Node clients without any settings, as a program written for Google does.
import batch from "@google-cloud/batch";
import { Logging } from "@google-cloud/logging";
import { Storage } from "@google-cloud/storage";

const overGRPC = new batch.v1.BatchServiceClient();
const overREST = new batch.v1.BatchServiceClient({ fallback: true });
const project = await overGRPC.getProjectId();
const [job] = await overGRPC.createJob({
  parent: `projects/${project}/locations/local`,
  jobId: "node",
  job: { taskGroups: [{ taskSpec: { runnables: [{ script: { text: "echo hello" } }] } }] },
});
while ((await overREST.getJob({ name: job.name }))[0].status.state !== "SUCCEEDED") await new Promise((next) => setTimeout(next, 20));
const [entries] = await new Logging().getEntries({ filter: `log_id("batch_task_logs") labels.job_uid=${job.uid}` });
console.log(job.name, "logged", entries[0].data);

const bucket = new Storage().bucket(`candor-${project}`);
const content = Buffer.alloc(3_000_000, "0123456789");
await bucket.file("from node/data").save(content);
const [back] = await bucket.file("from node/data").download();
console.log("same content:", back.equals(content));
