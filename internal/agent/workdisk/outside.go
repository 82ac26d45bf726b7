package workdisk

// outsideFile is a file on the disk that one task has open for writing, and that lies in
// no task's folders. It may be in a bucket, in a home or in /var/tmp.
type outsideFile struct {
	writer  *entry // nil if several tasks have it open
	bytes   int64
	isGrown bool // since the period began
}

// filesBeingWritten returns, by inode, the files on the disk that the tasks have open for writing.
func (w *Watch) filesBeingWritten(tasks []*entry) map[uint64]outsideFile {
	// A task sees a bucket's file on another device, but with the inode and the name of the helper's real one.
	type identity struct {
		inode uint64
		name  string
	}
	inBuckets := map[identity]int64{}
	for _, file := range w.openFiles(w.helperPID()) {
		if file.Device == w.device {
			inBuckets[identity{file.Inode, file.Name}] = file.Bytes
		}
	}
	files := map[uint64]outsideFile{}
	for _, e := range tasks {
		for _, pid := range e.Processes() {
			for _, file := range w.openFiles(pid) {
				size, isOnDisk := file.Bytes, file.Device == w.device
				if !isOnDisk {
					size, isOnDisk = inBuckets[identity{file.Inode, file.Name}]
				}
				if !isOnDisk {
					continue
				}
				found := outsideFile{writer: e, bytes: size}
				if known, isKnown := files[file.Inode]; isKnown && known.writer != e {
					found.writer = nil
				}
				files[file.Inode] = found
			}
		}
	}
	return files
}

// noteOutsideFiles returns, for each task, how much its outside files have grown since the last walk,
// and the size of those that have grown in the period. A file's size alone may be the work of others.
func (p *period) noteOutsideFiles(files map[uint64]outsideFile) (grown, sizes map[*entry]int64) {
	grown = map[*entry]int64{}
	sizes = map[*entry]int64{}
	for inode, file := range files {
		before := p.outsideFiles[inode]
		if file.writer == nil || file.writer != before.writer {
			continue
		}
		growth := max(0, file.bytes-before.bytes)
		grown[file.writer] += growth
		p.outsideGrowth[file.writer] += growth
		file.isGrown = before.isGrown || growth > 0
		if file.isGrown {
			sizes[file.writer] += file.bytes
		}
		files[inode] = file
	}
	p.outsideFiles = files
	return grown, sizes
}
