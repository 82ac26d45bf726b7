package slurm

import "slices"

func (b *submission) options() *options {
	o := b.session.options()
	o.misuse = exitMisuse
	o.SetInterspersed(false)
	b.given = o
	b.defineScriptOptions(o)
	b.defineSizeOptions(o)
	b.definePlacementOptions(o)
	b.defineTimeOptions(o)
	defineUnappliedOptions(o)
	o.aliases = map[string]string{"tasks-per-node": "ntasks-per-node", "ntasks-per-tres": "ntasks-per-gpu", "workdir": "chdir", "cluster": "clusters"}
	return o
}

func (b *submission) defineScriptOptions(o *options) {
	o.StringVarP(&b.Name, "job-name", "J", "", "the name")
	o.StringVarP(&b.accountName, "account", "A", "", "the project, or else a label for reports of use")
	o.StringVar(&b.Comment, "comment", "", "any text")
	o.StringVarP(&b.array, "array", "a", "", "indexes such as 0-15, 1,3,5 or 1-99:2%4")
	o.StringVar(&b.wrap, "wrap", "", "a command to run in place of a script")
	o.StringVarP(&b.WorkDir, "chdir", "D", "", "the folder to run in")
	o.StringVarP(&b.Input, "input", "i", "", "the file for standard input")
	o.StringVarP(&b.Output, "output", "o", "", "the file for the output (default slurm-%j.out)")
	o.StringVarP(&b.Error, "error", "e", "", "the file for standard error")
	o.StringVar(&b.openMode, "open-mode", "truncate", "or append")
	o.StringVar(&b.export, "export", "ALL", "the variables to pass on: ALL, NONE, NAME or NAME=VALUE, with commas between")
	o.StringVar(&b.exportFile, "export-file", "", "a file or descriptor with the variables to pass on, each ended by a NUL")
	o.StringVarP(&b.distribution, "distribution", "m", "", "how srun deals out tasks to nodes: block, cyclic or plane=SIZE")
	o.accept("how srun deals out GPUs to tasks", "gpu-bind=")
	o.StringVar(&b.profile, "profile", "", "the series to keep: all, none, task, energy, lustre or network")
	o.StringVar(&b.frequency, "acctg-freq", "", "seconds between samples, as task=SECONDS")
	o.BoolVar(&b.parsable, "parsable", false, "print the job's id alone")
	o.BoolVarP(&b.quiet, "quiet", "Q", false, "print no id")
	o.BoolVarP(&b.wait, "wait", "W", false, "wait for the end, and exit with the job's code")
	o.BoolVar(&b.testOnly, "test-only", false, "say when the job would start, and submit nothing")
}

func (b *submission) defineSizeOptions(o *options) {
	z := &b.size
	o.StringVarP(&b.nodes, "nodes", "N", "", "how many nodes, or a range such as 2-4 (default: the fewest that can hold the tasks)")
	o.BoolVar(&b.useMinNodes, "use-min-nodes", false, "take the fewest of a range, and not as many as are free")
	o.IntVarP(&z.tasks, "ntasks", "n", 0, "how many copies srun starts (default: one on each node)")
	o.IntVarP(&z.tasksPerNode, "ntasks-per-node", "", 0, "the same, for each node")
	o.IntVarP(&z.tasksPerGPU, "ntasks-per-gpu", "", 0, "the same, for each GPU")
	o.accept("always holds, as each CPU counts as a core", "ntasks-per-core= threads-per-core=")
	o.IntVarP(&z.sockets, "sockets-per-node", "", 0, "without --ntasks, each node gets a task for each core of so many sockets")
	o.IntVarP(&z.cores, "cores-per-socket", "", 0, "the cores of each such socket")
	o.StringVarP(&b.layout, "extra-node-info", "B", "", "those two, as SOCKETS[:CORES]")
	o.IntVarP(&z.cpusPerTask, "cpus-per-task", "c", 0, "CPUs for each task (default 1)")
	o.IntVarP(&z.cpusPerGPU, "cpus-per-gpu", "", 0, "CPUs for each GPU")
	o.IntVarP(&z.minCPUs, "mincpus", "", 0, "the fewest CPUs on each node")
	o.BoolVarP(&z.overcommit, "overcommit", "O", false, "let all of a node's tasks share the CPUs of one")
	o.accept("memory on each node, such as 4G, or 0 for all of it", "mem=")
	o.accept("memory for each CPU", "mem-per-cpu=")
	o.accept("memory for each GPU", "mem-per-gpu=")
	o.accept("devices on each node, as NAME[:TYPE][:COUNT]", "gres=")
	o.accept("GPUs for the whole job, as [TYPE:]COUNT", "gpus/G=")
	o.accept("the same, for each node", "gpus-per-node=")
	o.accept("the same, for each of --sockets-per-node", "gpus-per-socket=")
	o.accept("the same, for each task", "gpus-per-task=")
	o.accept("CPUs and devices for each task, such as cpu=4,gres/gpu=1", "tres-per-task=")
}

func (b *submission) definePlacementOptions(o *options) {
	o.VarP(&b.partitions, "partition", "p", "the queue, or several, of which the first to start the job counts")
	o.Var(&b.reservations, "reservation", "the reservation to run in")
	o.StringVarP(&b.Constraint, "constraint", "C", "", "labels that the nodes must have, such as (a100|h100)&ib or [rack1|rack2]")
	o.StringVarP(&b.nodeList, "nodelist", "w", "", "nodes that the job must have, or from which it takes as many as it needs")
	o.StringVarP(&b.nodeFile, "nodefile", "F", "", "a file that lists those")
	o.StringVarP(&b.exclude, "exclude", "x", "", "nodes to keep off")
	o.StringVar(&b.exclusive, "exclusive", "", "take whole nodes, with all of their CPUs and devices")
	o.Lookup("exclusive").NoOptDefVal = "node"
	o.actionP("oversubscribe", "s", "undo --exclusive; CPUs are never given to two jobs", func() { b.exclusive = "" })
	o.StringVarP(&b.clusters, "clusters", "M", "", "has no effect: "+oneCluster)
}

func (b *submission) defineTimeOptions(o *options) {
	o.StringVarP(&b.limit, "time", "t", "", "the time limit, such as 90, 1:30:00 or 2-0")
	o.StringVar(&b.minLimit, "time-min", "", "how far the limit may be lowered for the job to start at once")
	o.StringVar(&b.signal, "signal", "", "a signal before the limit, as [B:]NAME[@SECONDS]; B sends it to the script, and not to its steps")
	o.StringVarP(&b.begin, "begin", "b", "", "the earliest start, such as 16:00 or now+1hour")
	o.StringVar(&b.deadline, "deadline", "", "give up once the job could no longer end by then")
	o.BoolVarP(&b.hold, "hold", "H", false, "start nothing until it is released")
	o.StringVarP(&b.dependency, "dependency", "d", "", "after:ID, afterok:ID, afternotok:ID, afterany:ID, aftercorr:ID or singleton")
	o.StringVar(&b.killOnInvalid, "kill-on-invalid-dep", "no", "or yes, to cancel the job once its dependency can never hold")
	o.StringVar(&b.priority, "priority", "", "from 1 to 99, or TOP; 0 holds the job")
	o.IntVarP(&b.nice, "nice", "", 0, "let jobs with a lower value go first")
	o.Lookup("nice").NoOptDefVal = "100"
	o.BoolVar(&b.NoRequeue, "no-requeue", false, "fail, and do not start again, when preempted or when its node is stopped")
	o.actionP("requeue", "", "start again then, and also when its node is lost", func() { b.NoRequeue = false })
}

func defineUnappliedOptions(o *options) {
	o.accept("as without it: #PBS lines are never read", "ignore-pbs")
	o.accept("as without it: a job starts once all of its nodes are ready", "wait-all-nodes=")
	o.ignore("Candor sends no mail", "mail-type= mail-user=")
	o.ignore("there is no QOS, wckey or security label", "qos/q= wckey= mcs-label= extra=")
	o.ignore("licences are not counted", "licenses/L=")
	o.ignore(oneCluster, "cluster-constraint=")
	o.ignore("tasks are not bound to cores", "hint= cpu-bind= mem-bind= tres-bind= gres-flags= ntasks-per-socket= core-spec/S= thread-spec=")
	o.ignore("nodes are neither tuned nor restarted for a job", "cpu-freq= gpu-freq= power= reboot delay-boot=")
	o.ignore("any nodes that meet --constraint may be chosen", "prefer= batch= contiguous spread-job switches= network= segment= spread-segments consolidate-segments")
	o.ignore("temporary disk space and ports are not reserved", "tmp= resv-ports[=]")
	o.ignore("a job ends when it loses a node or runs out of memory", "no-kill/k[=] oom-kill-step[=]")
	o.ignore("a job gets its node's limits, and no login shell is run for it", "propagate[=] get-user-env[=]")
	o.ignore("a job always manages its own steps", "stepmgr")
	o.ignore("nothing more is logged", "verbose/v")
	o.refuse("a job runs as its token's user", "uid= gid=")
	o.refuse("there are no burst buffers; copy the files in the script", "bb= bbf=")
	o.refuse("the script would run outside the container; use a job file, or start the container in the script",
		"container= container-id= container-image= container-mounts= container-name= container-workdir=")
	o.refused["distribution=arbitrary"] = "a job's nodes get equal shares of its tasks"
}

// sbatchVariables are the variables that stand for options.
const sbatchVariables = `SBATCH_ACCOUNT=account SBATCH_ACCTG_FREQ=acctg-freq SBATCH_ARRAY_INX=array SBATCH_BATCH=batch SBATCH_BURST_BUFFER=bb
	SLURM_CLUSTERS=clusters SBATCH_CLUSTERS=clusters SBATCH_CONSTRAINT=constraint SBATCH_CONTAINER=container SBATCH_CONTAINER_ID=container-id
	SBATCH_CORE_SPEC=core-spec SBATCH_CPUS_PER_GPU=cpus-per-gpu SBATCH_DEBUG=verbose SBATCH_DELAY_BOOT=delay-boot SBATCH_DISTRIBUTION=distribution
	SBATCH_ERROR=error SBATCH_EXCLUSIVE=exclusive SBATCH_EXPORT=export SBATCH_GET_USER_ENV=get-user-env SBATCH_GPU_BIND=gpu-bind SBATCH_GPU_FREQ=gpu-freq
	SBATCH_GPUS=gpus SBATCH_GPUS_PER_NODE=gpus-per-node SBATCH_GPUS_PER_SOCKET=gpus-per-socket SBATCH_GPUS_PER_TASK=gpus-per-task SBATCH_GRES=gres
	SBATCH_GRES_FLAGS=gres-flags SBATCH_HINT=hint SBATCH_IGNORE_PBS=ignore-pbs SBATCH_INPUT=input SBATCH_JOB_NAME=job-name SBATCH_MEM_BIND=mem-bind
	SBATCH_MEM_PER_CPU=mem-per-cpu SBATCH_MEM_PER_GPU=mem-per-gpu SBATCH_MEM_PER_NODE=mem SBATCH_NETWORK=network SBATCH_NO_KILL=no-kill
	SBATCH_NO_REQUEUE=no-requeue SBATCH_OPEN_MODE=open-mode SBATCH_OUTPUT=output SBATCH_OVERCOMMIT=overcommit SBATCH_PARTITION=partition SBATCH_POWER=power
	SBATCH_PROFILE=profile SBATCH_QOS=qos SBATCH_REQ_SWITCH=switches SBATCH_REQUEUE=requeue SBATCH_RESERVATION=reservation SBATCH_SIGNAL=signal
	SBATCH_SPREAD_JOB=spread-job SBATCH_THREAD_SPEC=thread-spec SBATCH_THREADS_PER_CORE=threads-per-core SBATCH_TIMELIMIT=time SBATCH_TRES_BIND=tres-bind
	SBATCH_TRES_PER_TASK=tres-per-task SBATCH_USE_MIN_NODES=use-min-nodes SBATCH_WAIT=wait SBATCH_WAIT_ALL_NODES=wait-all-nodes SBATCH_WAIT4SWITCH=switches
	SBATCH_WCKEY=wckey`

// rivalOptions are groups of which a job may have only one.
var rivalOptions = [][]string{{"mem", "mem-per-cpu", "mem-per-gpu"}, {"cpus-per-task", "cpus-per-gpu"}}

// yieldTo forgets each group of rivals that a stronger source of options has one of.
func (o *options) yieldTo(stronger *options) {
	for _, group := range rivalOptions {
		if !slices.ContainsFunc(group, stronger.Changed) {
			continue
		}
		for _, name := range group {
			flag := o.Lookup(name)
			_ = flag.Value.Set(flag.DefValue) // The default is valid.
			flag.Changed = false
		}
	}
}
