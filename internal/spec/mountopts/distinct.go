package mountopts

import (
	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"
)

// Distinct leaves out each volume that only repeats an earlier one, as generated job files may have them.
func Distinct(volumes []*batchpb.Volume) (distinct []*batchpb.Volume) {
	mounted := map[string]*batchpb.Volume{}
	for _, volume := range volumes {
		if !proto.Equal(volume, mounted[volume.GetMountPath()]) {
			distinct = append(distinct, volume)
		}
		mounted[volume.GetMountPath()] = volume
	}
	return distinct
}
