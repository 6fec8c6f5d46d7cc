service: outrigger
frameworkVersion: '4'
configValidationMode: error

# The defaults, which docs/deploy.md explains. In a checkout, a stage's own go here under its name.
params:
  default:
    subnets: ''
    securityGroups: ''
    httpsProxy: ''
    noProxy: ''
    alarmEmail: ''
    functionUrl: true
    reconcileConcurrency: 50
    reconcileMemory: 512
    webhookConcurrency: ''
    logRetentionDays: 30

# A folder from `outrigger init` uses this file with other values for these two: see lib/deployment/service.ts.
custom:
  resources: deploy
  # Reading this builds the bundles, so that a deploy never ships stale ones.
  bundles: ${file(deploy/build.cjs):bundles}

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  region: ${opt:region, env:AWS_REGION, 'us-east-1'}
  # CPU comes with memory, and the work of sweep and cloudEvent grows with the fleet.
  memorySize: 512
  timeout: 30
  versionFunctions: false
  environment:
    OUTRIGGER_STAGE: ${sls:stage}
    OUTRIGGER_QUEUE_URL: { Ref: HintQueue }

package:
  individually: true
  excludeDevDependencies: false
  # With '!**' alone, the framework would still walk node_modules for each function.
  patterns: ['!**/**']

functions:
  webhook:
    description: Turns audit, admission and CloudEvents deliveries into hints
    handler: ${self:custom.bundles}/webhook.handler
    package: { patterns: ['${self:custom.bundles}/webhook{.cjs,.chunks/*}'] }
    role: WebhookRole
    # The API server waits 2 s for an admission review, and a cold start's speed goes with memory.
    memorySize: 1024
    url: ${strToBool(${param:functionUrl})}

  cloudEvent:
    description: Turns EC2 state changes and notices into hints
    handler: ${self:custom.bundles}/cloud-event.handler
    package: { patterns: ['${self:custom.bundles}/cloud-event{.cjs,.chunks/*}'] }
    role: CloudEventRole
    events:
      - eventBridge:
          pattern:
            source: [aws.ec2]
            detail-type: [EC2 Instance State-change Notification]
      # The notices that the drain controller acts on.
      - eventBridge:
          pattern:
            source: [aws.ec2, aws.autoscaling]
            detail-type: [EC2 Spot Instance Interruption Warning, EC2 Instance-terminate Lifecycle Action]
      - eventBridge:
          pattern:
            source: [aws.health]
            detail-type: [AWS Health Event]
            detail: { service: [EC2], eventTypeCategory: [scheduledChange] }

  sweep:
    description: Queues a hint for each lane of each cluster, and measures the fleet's health
    handler: ${self:custom.bundles}/sweep.handler
    package: { patterns: ['${self:custom.bundles}/sweep{.cjs,.chunks/*}'] }
    role: SweepRole
    events:
      - schedule: rate(1 minute)

  reconcile:
    description: Runs passes
    handler: ${self:custom.bundles}/reconcile.handler
    package: { patterns: ['${self:custom.bundles}/reconcile{.cjs,.chunks/*}'] }
    role: ReconcileRole
    memorySize: ${param:reconcileMemory}
    timeout: 120
    environment: &proxy
      HTTPS_PROXY: ${param:httpsProxy}
      NO_PROXY: ${param:noProxy}
    events:
      - sqs:
          arn: { 'Fn::GetAtt': [HintQueue, Arn] }
          batchSize: 10
          functionResponseType: ReportBatchItemFailures

  cleanup:
    description: Lists what has no owner, and deletes it when given the dry run's token
    handler: ${self:custom.bundles}/cleanup.handler
    package: { patterns: ['${self:custom.bundles}/cleanup{.cjs,.chunks/*}'] }
    role: CleanupRole
    timeout: 900
    environment: *proxy

  inspect:
    description: Answers status, plan and doctor, and never writes
    handler: ${self:custom.bundles}/inspect.handler
    package: { patterns: ['${self:custom.bundles}/inspect{.cjs,.chunks/*}'] }
    role: InspectRole
    timeout: 900
    environment: *proxy

resources:
  - ${file(${self:custom.resources}/settings.yml)}
  - ${file(${self:custom.resources}/storage.yml)}
  - ${file(${self:custom.resources}/roles.yml)}
  - ${file(${self:custom.resources}/monitoring.yml)}
