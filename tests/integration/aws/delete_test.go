package aws_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classictypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"clusterctl/tests/integration/fakecloud/fake"
)

func (a *account) kubernetesTag(resource ec2types.ResourceType, value string) []ec2types.TagSpecification {
	return []ec2types.TagSpecification{{ResourceType: resource, Tags: tagged("kubernetes.io/cluster/"+a.Cluster, value)}}
}

// runWorkloads makes what the cluster's controllers would for Services and pods.
func (a *account) runWorkloads(vpc, subnet, nodeGroup *string) {
	t, ctx, key, owned := a.t, a.t.Context(), new("kubernetes.io/cluster/"+a.Cluster), new("owned")
	name := new("svc-" + strings.ReplaceAll(a.Cluster, ".", "-"))
	group := fake.Must(a.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: new("k8s-elb-" + *name), Description: name, VpcId: vpc, TagSpecifications: a.kubernetesTag("security-group", "owned"),
	}))(t).GroupId
	a.authorize(nodeGroup, ec2types.IpPermission{UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: group}}})
	fake.Must(classic.NewFromConfig(a.world.Config()).CreateLoadBalancer(ctx, &classic.CreateLoadBalancerInput{
		LoadBalancerName: name, Subnets: []string{*subnet}, SecurityGroups: []string{*group}, Tags: []classictypes.Tag{{Key: key, Value: owned}},
		Listeners: []classictypes.Listener{{Protocol: new("TCP"), LoadBalancerPort: 80, InstancePort: new(int32(30080))}},
	}))(t)
	client, tags := elb.NewFromConfig(a.world.Config()), []elbtypes.Tag{{Key: key, Value: owned}}
	balancer := fake.Must(client.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{Name: name, Type: "network", Subnets: []string{*subnet}, Tags: tags}))(t).LoadBalancers[0]
	targets := fake.Must(client.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{Name: name, Protocol: "TCP", Port: new(int32(30081)), VpcId: vpc, Tags: tags}))(t).TargetGroups[0]
	fake.Must(client.CreateListener(ctx, &elb.CreateListenerInput{
		LoadBalancerArn: balancer.LoadBalancerArn, Protocol: "TCP", Port: new(int32(80)), DefaultActions: []elbtypes.Action{{Type: "forward", TargetGroupArn: targets.TargetGroupArn}},
	}))(t)
	fake.Must(a.ec2.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{
		SubnetId: subnet, Groups: []string{*nodeGroup}, TagSpecifications: a.kubernetesTag("network-interface", "owned"),
	}))(t)
}

// runNamesake starts a machine of another tool's cluster that has the same name.
func (a *account) runNamesake(subnet *string) {
	t := a.t
	image := fake.Must(a.ec2.DescribeImages(t.Context(), &ec2.DescribeImagesInput{}))(t).Images[0].ImageId
	fake.Must(a.ec2.RunInstances(t.Context(), &ec2.RunInstancesInput{
		ImageId: image, SubnetId: subnet, MinCount: new(int32(1)), MaxCount: new(int32(1)), TagSpecifications: a.kubernetesTag("instance", "owned"),
	}))(t)
}

func TestDeletingOneClusterOfASharedVPCLeavesAllElseIdentical(t *testing.T) {
	a := newAccount(t, "shared-vpc")
	vpc, subnet, nodeGroup := new(a.IDs["VPC"]), new(a.IDs["PUBLIC_SUBNET"]), new(a.IDs["NODE_GROUP"])
	a.rename("b.a.example.com")
	a.apply()
	a.runWorkloads(vpc, subnet, nodeGroup)
	// People tag what they share, and not always as shared.
	fake.Must(a.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{
		Resources: []string{*subnet, *nodeGroup, a.IDs["NAT"]}, Tags: tagged("kubernetes.io/cluster/a.example.com", "owned"),
	}))(t)
	before := a.inventory()

	a.rename("a.example.com")
	a.edit("10.8.32.0/20", "10.8.64.0/20", "10.8.48.0/20", "10.8.80.0/20")
	a.apply()
	a.runWorkloads(vpc, subnet, nodeGroup)
	a.planIsQuiet()
	a.delete("--delete-data")
	same(t, "what is left", before, a.inventory())
	a.PlanIsEmpty("b.a.example.com")
}

func TestDeleteRemovesWhatKubernetesMadeAndKeepsItsData(t *testing.T) {
	a := newAccount(t, "minimal")
	a.apply()
	a.runWorkloads(a.id("aws_vpc", "main"), a.id("aws_subnet", "us-east-1a"), a.id("aws_security_group", "nodes"))
	volume := func(value string) string {
		return *fake.Must(a.ec2.CreateVolume(t.Context(), &ec2.CreateVolumeInput{AvailabilityZone: new("us-east-1a"), Size: new(int32(1)), TagSpecifications: a.kubernetesTag("volume", value)}))(t).VolumeId
	}
	claimed, shared := volume("owned"), volume("shared")
	// A roll that was cut short leaves a machine outside its group.
	nodes := a.find("aws_autoscaling_group", "nodes")
	members, _ := nodes.Attributes["instances"].([]any)
	detached, _ := members[0].(string)
	fake.Must(autoscaling.NewFromConfig(a.world.Config()).DetachInstances(t.Context(), &autoscaling.DetachInstancesInput{
		AutoScalingGroupName: &nodes.ID, InstanceIds: []string{detached}, ShouldDecrementDesiredCapacity: new(false),
	}))(t)
	left := func() (ids []string) {
		for _, r := range a.inventory() {
			ids = append(ids, r.ID)
		}
		return slices.Sorted(slices.Values(ids))
	}

	a.setQuirks(fake.Quirks{Lag: true})
	if r := a.delete(); !strings.Contains(r.Stdout+r.Stderr, claimed+" is kept") {
		t.Errorf("the kept volume is not listed:\n%s%s", r.Stdout, r.Stderr)
	}
	same(t, "what is left", slices.Sorted(slices.Values([]string{claimed, shared})), left())

	a.apply()
	a.delete("--delete-data")
	same(t, "what --delete-data leaves", []string{shared}, left())
}

func TestDeleteDataLeavesTheVolumesOfAnotherToolsClusterOfTheSameName(t *testing.T) {
	a := newAccount(t, "minimal")
	a.runNamesake(nil)
	fake.Must(a.ec2.CreateVolume(t.Context(), &ec2.CreateVolumeInput{AvailabilityZone: new("us-east-1a"), Size: new(int32(1)), TagSpecifications: a.kubernetesTag("volume", "owned")}))(t)
	theirs := a.inventory()
	a.apply()
	// The other cluster is in another VPC, so what is in this one still goes.
	a.runWorkloads(a.id("aws_vpc", "main"), a.id("aws_subnet", "us-east-1a"), a.id("aws_security_group", "nodes"))
	a.delete("--delete-data")
	same(t, "what is left", theirs, a.inventory())
}

func TestDeleteLeavesTheServicesOfAnotherToolsClusterOfTheSameNameInASharedVPC(t *testing.T) {
	a := newAccount(t, "shared-vpc")
	subnet := new(a.IDs["PUBLIC_SUBNET"])
	a.runNamesake(subnet)
	a.runWorkloads(new(a.IDs["VPC"]), subnet, new(a.IDs["NODE_GROUP"]))
	theirs := a.inventory()
	a.apply()
	a.delete("--delete-data")
	same(t, "what is left", theirs, a.inventory())
}

func TestDeleteNamesWhatBlocksItAndLeavesThatAlone(t *testing.T) {
	a := newAccount(t, "minimal")
	a.apply()
	theirs := fake.Must(a.ec2.CreateNetworkInterface(t.Context(), &ec2.CreateNetworkInterfaceInput{SubnetId: a.id("aws_subnet", "us-east-1a"), Description: new("a database")}))(t).NetworkInterface.NetworkInterfaceId
	a.Refused("network interface "+*theirs+` ("a database")`, "delete", "cluster", a.Cluster, "--yes", "--retry-timeout", "1s")
	fake.Must(a.ec2.DeleteNetworkInterface(t.Context(), &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: theirs}))(t)
	a.delete()
	same(t, "what is left", nil, a.inventory())
}

func TestDeleteKeepsARecordThatNowPointsElsewhere(t *testing.T) {
	a := newAccount(t, "ha")
	a.pointElsewhere(a.IDs["ZONE"], "api.ha.example.com")
	moved := a.inventory()
	a.edit("dnsZone: example.com", "dnsZone: example.com\n    publicName: k8s.example.com")
	a.apply()
	a.pointElsewhere(a.IDs["ZONE"], "k8s.example.com")
	a.delete()
	if records := a.inventory().Of("aws_route53_record"); len(records) != len(moved.Of("aws_route53_record"))+1 {
		t.Errorf("the records left are %v", records)
	}
}
