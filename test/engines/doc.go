// Package engines runs real workflow engines on Google Batch's API and the storage API.
// Its tests have the tag slow, and need scripts/with-engines.
package engines
