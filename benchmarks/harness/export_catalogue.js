// Prints the Zigbee definitions and the Z-Wave notifications as JSON, for benchmarks/catalogue.py.
// NODE_PATH must hold zigbee-herdsman-converters and @zwave-js/core.
const {prepareDefinition} = require("zigbee-herdsman-converters");
const definitions = require("zigbee-herdsman-converters/devices/index").default;
const {getAllNotifications} = require("@zwave-js/core");

// Returns what the definition's own converters publish for one Zigbee message.
async function convertMessage(definition, cluster, type, data) {
    const device = {ieeeAddr: "0x1", type: "EndDevice", endpoints: [], meta: {}, getEndpoint() {}};
    const endpoint = {ID: 1, deviceIeeeAddress: "0x1", getDevice: () => device};
    const state = {};
    for (const converter of definition.fromZigbee) {
        if (converter.cluster !== cluster || ![converter.type].flat().includes(type)) continue;
        const message = {type, cluster, data, device, endpoint, meta: {}};
        try {
            Object.assign(state, await converter.convert(definition, message, () => {}, {}, {device, state: {}}));
        } catch {
            // This converter needs a real device, so the benchmark uses the exposes instead.
        }
    }
    return state;
}

async function convertZoneStatus(definition, status) {
    const data = {zonestatus: status, extendedstatus: 0};
    return convertMessage(definition, "ssIasZone", "commandStatusChangeNotification", data);
}

async function main() {
    const zigbee = [];
    for (const definition of definitions.map(prepareDefinition)) {
        const {model, description, exposes} = definition;
        zigbee.push({
            model,
            description,
            exposes: Array.isArray(exposes) ? exposes : exposes({isDummyDevice: true}, {}),
            // No alarm, alarm bit 1 and alarm bit 2.
            zone_states: [
                await convertZoneStatus(definition, 0),
                await convertZoneStatus(definition, 1),
                await convertZoneStatus(definition, 2),
            ],
            occupancy_states: [
                await convertMessage(definition, "msOccupancySensing", "attributeReport", {occupancy: 0}),
                await convertMessage(definition, "msOccupancySensing", "attributeReport", {occupancy: 1}),
            ],
        });
    }
    const getLabels = (states) => Object.fromEntries([...states].map(([code, {label}]) => [code, label]));
    const zwave = getAllNotifications().map(({name, variables, events}) => ({
        name,
        variables: variables.map(({name, idle, states}) => ({name, idle, states: getLabels(states)})),
        events: getLabels(events),
    }));
    // Some converters start timers, which would keep the process alive.
    process.stdout.write(JSON.stringify({zigbee, zwave}), () => process.exit(0));
}

main();
