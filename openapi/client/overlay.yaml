overlay: 1.0.0
info:
  title: What the Go client needs to know beyond openapi.yaml
  version: v1
actions:
  - description: An int64 is read in either of its forms.
    target: $.components.schemas.Int64
    update: {x-go-type: json.Number}

  # Optional fields are plain values, but for those whose zero is not their absence.
  - target: $.components.parameters[?(@.in == 'query')]
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.paths.*.*.parameters[?(@.in == 'query')]
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas['Script','Container','Barrier','TaskExecution','Outcome','Estimate','GCEPool','Webhook','PubSub','OperationResult','OperationError','PlannedJob','ClusterEdit','QueueEdit','QuotaEdit','ReservationEdit','AllowEdit']
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas.Blocker.properties['needed','available']
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas.Failure.properties.runnable
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas.QuotaStatus.properties['limit','free']
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas.QueueEdit.properties.nodes
    update: {x-go-type-skip-optional-pointer: false}
  # A first query parameter would change the signatures of these released methods. ReadLogs has the same filters.
  - target: $.paths.*[?(@.operationId == 'downloadLog' || @.operationId == 'findLogTail')].parameters
    remove: true
