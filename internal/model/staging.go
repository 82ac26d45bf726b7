package model

// StagingName is the entry of a bucket's folder in which the server keeps unfinished uploads. No object has it in its name.
const StagingName = ".candor-uploads"
