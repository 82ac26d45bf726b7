// This example submits a job to CANDOR_URL, follows its logs, and says why it failed.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"path"

	"github.com/candor-batch/candor/openapi/client"
)

const project, location = "default", "local"

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	url := cmp.Or(os.Getenv("CANDOR_URL"), "http://127.0.0.1:8080")
	addToken := func(_ context.Context, r *http.Request) error {
		r.Header.Set("Authorization", "Bearer "+os.Getenv("CANDOR_TOKEN"))
		return nil
	}
	c, err := client.NewClient(url, client.WithRequestEditorFn(addToken))
	if err != nil {
		return err
	}
	job, err := client.Decode[client.Job](c.CreateJob(ctx, project, location, nil, client.Job{
		TaskGroups: []client.TaskGroup{{TaskSpec: client.TaskSpec{
			ComputeResource: client.ComputeResource{CPUMilli: "100", MemoryMib: "16"},
			Runnables:       []client.Runnable{{Script: &client.Script{Text: "echo hello; exit 3"}}},
		}}},
	}))
	if err != nil {
		return err
	}
	id := path.Base(job.Name)
	if err := followLogs(ctx, c, id); err != nil {
		return err
	}
	why, err := client.Decode[client.Explanation](c.ExplainJob(ctx, project, location, id))
	if err != nil {
		return err
	}
	fmt.Println(why.Summary)
	return nil
}

// followLogs prints a job's output until the job has finished.
func followLogs(ctx context.Context, c *client.Client, id string) error {
	params := &client.ReadLogsParams{Wait: new("30s")}
	for {
		page, err := client.Decode[client.LogPage](c.ReadLogs(ctx, project, location, id, params))
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			fmt.Printf("%s", entry.Data)
		}
		if page.Done {
			return nil
		}
		params.Cursor = &page.Cursor
	}
}
