package devices

import (
	"context"
	"regexp"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

const ascendPrefix = "huawei.com/Ascend"

var (
	// chipRow matches a row of `npu-smi info -m`: the card, the chip, the logical id, on some
	// models the physical id, and the name. It skips management chips, whose ids are "-".
	chipRow    = regexp.MustCompile(`(?m)^\s*(\d+)\s+(\d+)\s+(\d+)\s+(?:(\d+)\s+)?(?:Ascend ?)?(\d{3})([A-Z]?)\S*\s*$`)
	healthRow  = regexp.MustCompile(`(?m)^\s*(Health|Error Code|Error Information)(?: Status)?[ \t]*:[ \t]*(.*?)\s*$`)
	ascendCode = regexp.MustCompile(`\b(?:0[xX])?([0-9A-Fa-f]{8})\b`)
)

// ascend finds Huawei's NPUs with npu-smi. They are named as in Kubernetes: the
// resource huawei.com/Ascend910, and the id Ascend910-4 for /dev/davinci4.
type ascend struct {
	tool  *tool
	codes codes
}

func (a *ascend) list(ctx context.Context) ([]model.DeviceReport, error) {
	mapping, err := a.tool.run(ctx, "info", "-m")
	if err != nil {
		return nil, err
	}
	rows := chipRow.FindAllStringSubmatch(mapping, maxDevices)
	if len(rows) == 0 {
		return nil, invalidOutput("no chip is listed in %q", oneLine(mapping))
	}
	var npus []model.DeviceReport
	seen := map[string]bool{}
	for _, row := range rows {
		card := row[1]
		chip := row[2]
		number := row[3]
		physical := row[4]
		family := row[5]
		suffix := row[6]
		switch {
		case physical != "":
			number = physical
		case family == "910": // Each card has one chip, and keeps its number when another card drops out.
			number = card
		case family == "310":
			family += suffix // 310, 310B and 310P are resources of their own.
		}
		npu := model.DeviceReport{ID: "Ascend" + family + "-" + number, Resource: ascendPrefix + family, Healthy: true}
		if seen[npu.ID] {
			return nil, invalidOutput("%s is listed twice", npu.ID)
		}
		seen[npu.ID] = true
		if err := a.checkHealth(ctx, &npu, card, chip); err != nil {
			return nil, err
		}
		npus = append(npus, npu)
	}
	return npus, nil
}

func (a *ascend) checkHealth(ctx context.Context, npu *model.DeviceReport, card, chip string) error {
	output, err := a.tool.run(ctx, "info", "-t", "health", "-i", card, "-c", chip)
	fields := map[string]string{}
	for _, row := range healthRow.FindAllStringSubmatch(output, -1) {
		fields[row[1]] = row[2]
	}
	switch health := fields["Health"]; {
	case health == "" && err != nil:
		return err
	case health == "":
		return invalidOutput("no health for %s in %q", npu.ID, oneLine(output))
	case health != "OK":
		codes := ascendCode.FindAllStringSubmatch(fields["Error Code"], -1)
		for _, code := range codes {
			a.codes.explain("0x"+strings.ToUpper(code[1]), fields["Error Information"]).recordOn(npu)
		}
		if len(codes) == 0 {
			a.codes.explain(oneLine(health), "npu-smi gives this health and no error code").recordOn(npu)
		}
	}
	return nil
}
