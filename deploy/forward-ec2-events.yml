# A stack of its own, for a cluster's account and region. docs/deploy.md says when it is wanted.
AWSTemplateFormatVersion: '2010-09-09'
Description: Forwards EC2 state changes and notices to the account and region of an Outrigger stage

Parameters:
  StageAccount: { Type: String, AllowedPattern: '\d{12}' }
  StageRegion: { Type: String }

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement: [{ Effect: Allow, Principal: { Service: events.amazonaws.com }, Action: sts:AssumeRole }]
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${StageRegion}:${StageAccount}:event-bus/default

  Rule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2, aws.autoscaling]
        detail-type:
          - EC2 Instance State-change Notification
          - EC2 Spot Instance Interruption Warning
          - EC2 Instance-terminate Lifecycle Action
      Targets:
        - Id: outrigger
          Arn: !Sub arn:${AWS::Partition}:events:${StageRegion}:${StageAccount}:event-bus/default
          RoleArn: !GetAtt Role.Arn

  MaintenanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail: { service: [EC2], eventTypeCategory: [scheduledChange] }
      Targets:
        - Id: outrigger
          Arn: !Sub arn:${AWS::Partition}:events:${StageRegion}:${StageAccount}:event-bus/default
          RoleArn: !GetAtt Role.Arn
