package slurm

func (b *submission) options() *options {
	o := b.session.options()
	o.misuse = exitMisuse
	o.SetInterspersed(false)
	o.StringVarP(&b.project, "account", "A", "", "the project")
	o.StringVarP(&b.array, "array", "a", "", "indexes such as 0-15, 1,3,5 or 1-99:2%4")
	o.StringVarP(&b.begin, "begin", "b", "", "the earliest start, such as 16:00 or now+1hour")
	o.StringVarP(&b.WorkDir, "chdir", "D", "", "the folder to run in")
	o.StringVar(&b.Comment, "comment", "", "any text")
	o.StringVarP(&b.Constraint, "constraint", "C", "", "labels that the nodes must have, with & between")
	o.IntVarP(&b.CPUsPerTask, "cpus-per-task", "c", 0, "CPUs for each task (default 1)")
	o.StringVarP(&b.dependency, "dependency", "d", "", "afterok:ID, afternotok:ID, afterany:ID or singleton")
	o.StringVarP(&b.Error, "error", "e", "", "the file for standard error")
	o.StringVarP(&b.exclude, "exclude", "x", "", "nodes to keep off")
	o.StringVar(&b.export, "export", "ALL", "the variables to pass on: ALL, NONE, NAME or NAME=VALUE, with commas between")
	o.StringVarP(&b.gpus, "gpus", "G", "", "GPUs for the whole job, as [TYPE:]COUNT")
	o.StringVar(&b.gpusPerNode, "gpus-per-node", "", "GPUs on each node, as [TYPE:]COUNT")
	o.StringVar(&b.gres, "gres", "", "devices on each node, as NAME[:TYPE][:COUNT]")
	o.BoolVarP(&b.hold, "hold", "H", false, "start nothing until it is released")
	o.StringVarP(&b.Input, "input", "i", "", "the file for standard input")
	o.StringVarP(&b.Name, "job-name", "J", "", "the name")
	o.StringVar(&b.memory, "mem", "", "memory on each node, such as 4G")
	o.StringVar(&b.memoryPerCPU, "mem-per-cpu", "", "memory for each CPU")
	o.StringVarP(&b.nodes, "nodes", "N", "", "how many nodes (default: the fewest that can hold the tasks)")
	o.IntVarP(&b.Tasks, "ntasks", "n", 0, "how many copies srun starts (default: one on each node)")
	o.IntVarP(&b.tasksPerNode, "ntasks-per-node", "", 0, "the same, for each node")
	o.StringVar(&b.openMode, "open-mode", "truncate", "or append")
	o.StringVarP(&b.Output, "output", "o", "", "the file for the output (default slurm-%j.out)")
	o.BoolVar(&b.parsable, "parsable", false, "print the job's id alone")
	o.StringVarP(&b.partition, "partition", "p", "", "the queue")
	o.StringVar(&b.profile, "profile", "", "the series to keep: all, none, task, energy, lustre or network")
	o.StringVar(&b.frequency, "acctg-freq", "", "seconds between samples, as task=SECONDS")
	o.BoolVarP(&b.quiet, "quiet", "Q", false, "print no id")
	o.StringVar(&b.reservation, "reservation", "", "the reservation to run in")
	o.StringVarP(&b.limit, "time", "t", "", "the time limit, such as 90, 1:30:00 or 2-0")
	o.BoolVarP(&b.wait, "wait", "W", false, "wait for the end, and exit with the job's code")
	o.StringVar(&b.wrap, "wrap", "", "a command to run in place of a script")
	o.ignore("Candor sends no mail", "mail-type= mail-user=")
	o.ignore("there is no QOS and no wckey", "qos/q= wckey=")
	o.BoolVar(&b.NoRequeue, "no-requeue", false, "fail, and do not start again, when preempted or when its node is stopped")
	o.ignore("a job is requeued when it is preempted or its node is stopped, and not when that is lost", "requeue")
	o.ignore("tasks are not bound to cores", "hint= mem-bind= gpu-bind= gres-flags=")
	o.ignore("#PBS lines are never read", "ignore-pbs")
	o.ignore("nothing more is logged", "verbose/v")
	o.aliases = map[string]string{"tasks-per-node": "ntasks-per-node", "workdir": "chdir"}
	o.unsupported = `batch bb bbf cluster-constraint clusters/M container contiguous core-spec/S cores-per-socket cpu-freq cpus-per-gpu deadline delay-boot
		distribution/m exclusive export-file extra-node-info/B get-user-env gid gpu-freq gpus-per-socket gpus-per-task kill-on-invalid-dep licenses/L
		mcs-label mem-per-gpu mincpus network nice no-kill/k nodefile/F nodelist/w ntasks-per-core ntasks-per-gpu ntasks-per-socket overcommit/O
		oversubscribe/s power prefer priority propagate reboot signal sockets-per-node spread-job switches test-only thread-spec threads-per-core
		time-min tmp uid use-min-nodes wait-all-nodes`
	return o
}

// sbatchVariables are the variables that stand for options.
const sbatchVariables = `SBATCH_ACCOUNT=account SBATCH_ARRAY_INX=array SBATCH_CONSTRAINT=constraint SBATCH_ERROR=error SBATCH_EXPORT=export SBATCH_GPUS=gpus
	SBATCH_GPUS_PER_NODE=gpus-per-node SBATCH_GRES=gres SBATCH_INPUT=input SBATCH_JOB_NAME=job-name SBATCH_MEM_PER_CPU=mem-per-cpu SBATCH_MEM_PER_NODE=mem
	SBATCH_OPEN_MODE=open-mode SBATCH_OUTPUT=output SBATCH_PARTITION=partition SBATCH_PROFILE=profile SBATCH_ACCTG_FREQ=acctg-freq SBATCH_QOS=qos
	SBATCH_RESERVATION=reservation SBATCH_TIMELIMIT=time SBATCH_WAIT=wait`
