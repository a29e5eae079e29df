// place sets x and y on each node, within width and height. Nodes repel, edges
// pull, and the steps shrink. The same graph always gives the same picture.
export function place(nodes, edges, width, height) {
  const ideal = Math.sqrt((width * height) / nodes.length) / 1.5;
  nodes.forEach((node, i) => {
    const turn = i * Math.PI * (3 - Math.sqrt(5));
    node.x = Math.cos(turn) * Math.sqrt(i + 0.5) * ideal;
    node.y = Math.sin(turn) * Math.sqrt(i + 0.5) * ideal;
  });
  const steps = 250;
  for (let step = steps; step > 0; step--) {
    for (const node of nodes) [node.dx, node.dy] = [-node.x / 2, -node.y]; // Gravity keeps the parts together.
    const push = (a, b, strength) => {
      const [x, y] = [a.x - b.x, a.y - b.y];
      const force = strength(Math.hypot(x, y) || 1);
      a.dx += x * force; a.dy += y * force;
      b.dx -= x * force; b.dy -= y * force;
    };
    nodes.forEach((a, i) => nodes.slice(0, i).forEach((b) => push(a, b, (distance) => (ideal / distance) ** 2)));
    for (const edge of edges) push(edge.from, edge.to, (distance) => -distance / ideal);
    for (const node of nodes) {
      const scale = Math.min(1, (ideal * step) / steps / (Math.hypot(node.dx, node.dy) || 1));
      node.x += node.dx * scale;
      node.y += node.dy * scale;
    }
  }
  for (const [axis, length, margin] of [["x", width, 90], ["y", height, 36]]) {
    const all = nodes.map((node) => node[axis]);
    const [low, high] = [Math.min(...all), Math.max(...all)];
    const scale = Math.min(1, (length - 2 * margin) / (high - low));
    for (const node of nodes) node[axis] = length / 2 + (node[axis] - (low + high) / 2) * scale;
  }
}
