package model

// OutputsNotStored begins the detail of an attempt that has failed because of its outputs.
const OutputsNotStored = "the task's outputs could not all be stored"
