import { type Account, refuse } from './account.js';

const FIELDS = {
  'group-id': (item) => item.GroupId,
  'group-name': (item) => item.GroupName,
  'instance-id': (item) => item.InstanceId,
  'instance-state-name': (item) => item.State.Name,
  'private-dns-name': (item) => item.PrivateDnsName,
  'private-ip-address': (item) => item.PrivateIpAddress,
  'subnet-id': (item) => item.SubnetId,
  'vpc-id': (item) => item.VpcId,
};

/** EC2's filters and pages. */
export function listing(account: Account) {
  return (key: string, all: object[], { Filters = [], NextToken, MaxResults }, mostResults = 1000) => {
    if (MaxResults < 5 || MaxResults > mostResults) refuse('InvalidParameterValue', 'MaxResults is out of range');
    if (Filters.flatMap(({ Values }) => Values).length > 200) refuse('FilterLimitExceeded');
    const field = (name: string) => FIELDS[name] ?? refuse('InvalidParameterValue', `The filter '${name}' is invalid`);
    const matching = all.filter((item) => Filters.every(({ Name, Values }) => Values.includes(field(Name)(item))));
    const { items, next } = account.page(matching, NextToken, MaxResults);
    return { [key]: items, NextToken: next };
  };
}
