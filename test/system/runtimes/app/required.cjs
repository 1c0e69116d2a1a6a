module.exports = require("bloomery");
