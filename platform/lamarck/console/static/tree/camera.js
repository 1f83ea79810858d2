// Zooming spreads rows and columns apart and leaves text its size, so labels appear as they fit.

const WIDEST_ROW = 56;
const WIDEST_COLUMN = 280;
const MARGIN = { left: 50, right: 130, top: 30, bottom: 10 };

export class Camera {
  fit(tree, width, height) {
    const room = { x: width - MARGIN.left - MARGIN.right, y: height - MARGIN.top - MARGIN.bottom };
    this.column = Math.min(WIDEST_COLUMN, room.x / Math.max(1, tree.columns.size - 1));
    this.row = Math.min(WIDEST_ROW, room.y / Math.max(1, tree.rows));
    this.fitted = { column: this.column, row: this.row };
    this.level = 0;
    this.left = MARGIN.left + (room.x - this.column * Math.max(0, tree.columns.size - 1)) / 2;
    this.top = MARGIN.top + (room.y - this.row * (tree.rows - 1)) / 2;
    this.moved = false;
  }

  x = (node) => this.left + node.depth * this.column;
  y = (node) => this.top + node.row * this.row;

  pan(dx, dy) {
    this.left += dx;
    this.top += dy;
    this.moved = true;
  }

  // Level 0 shows everyone, and level 1 gives every name and mutation room.
  zoom(factor, x, y) {
    const ratios = { row: WIDEST_ROW / this.fitted.row, column: WIDEST_COLUMN / this.fitted.column };
    const span = Math.log(Math.max(ratios.row, ratios.column, 1.01));
    this.level = Math.max(0, Math.min(1, this.level + Math.log(factor) / span));
    const row = this.fitted.row * ratios.row ** this.level;
    const column = this.fitted.column * ratios.column ** this.level;
    this.pan((this.left - x) * (column / this.column - 1), (this.top - y) * (row / this.row - 1));
    Object.assign(this, { row, column });
  }

  centre(node, width, height) {
    this.pan(width / 2 - this.x(node), height / 2 - this.y(node));
  }
}
